INSERT INTO Orders VALUES
  ('2026-03-01 09:00:00', 1, 10.00), ('2026-03-01 09:01:00', 2, 20.00), ('2026-03-01 09:02:00', 3, 30.00);
INSERT INTO Payments VALUES ('2026-03-01 09:05:00', 1), ('2026-03-01 09:06:00', 3);
EXPECT Overdue EMPTY;

-- Order 2 is overdue only when payments, too, have gone past its ten minutes.
INSERT INTO Orders VALUES ('2026-03-01 09:20:00', 4, 40.00);
EXPECT Overdue EMPTY;
INSERT INTO Payments VALUES ('2026-03-01 09:21:00', 4);
EXPECT Overdue VALUES (2, 20.00, 'payment', '2026-03-01 09:11:00');

-- Orders 1 and 4 ship in time, and order 3 too late.
INSERT INTO Shipments VALUES ('2026-03-01 11:00:00', 1), ('2026-03-01 12:00:00', 4), ('2026-03-01 14:00:00', 3);
END INPUT;
EXPECT Overdue VALUES (3, 30.00, 'shipment', '2026-03-01 13:06:00');
