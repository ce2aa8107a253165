-- Three tiny payments before a large one are card testing. Two are not.
INSERT INTO Payments VALUES
  ('2026-03-01 09:00:00', 'card-1', 'US', 1.00, FALSE),
  ('2026-03-01 09:00:10', 'card-2', 'US', 1.00, TRUE),
  ('2026-03-01 09:00:20', 'card-1', 'US', 0.50, FALSE),
  ('2026-03-01 09:00:30', 'card-2', 'US', 1.00, TRUE),
  ('2026-03-01 09:00:40', 'card-1', 'US', 1.00, TRUE),
  ('2026-03-01 09:01:00', 'card-1', 'US', 499.00, TRUE),
  ('2026-03-01 09:01:10', 'card-2', 'US', 499.00, TRUE);
EXPECT Alerts VALUES ('2026-03-01 09:01:00', 'card-1', 'card testing', '3 tiny payments, then 499.00');

-- Another country after 19 minutes is too soon, and after 39 it is not.
INSERT INTO Payments VALUES
  ('2026-03-01 09:20:00', 'card-1', 'BR', 20.00, TRUE),
  ('2026-03-01 09:40:00', 'card-2', 'CA', 20.00, TRUE);
EXPECT Alerts VALUES ('2026-03-01 09:20:00', 'card-1', 'impossible travel', 'US to BR');

-- Neither a declined payment nor one that is an hour old counts towards the limit.
INSERT INTO Payments VALUES
  ('2026-03-01 10:00:00', 'card-3', 'GB', 1500.00, TRUE),
  ('2026-03-01 10:30:00', 'card-3', 'GB', 900.00, FALSE),
  ('2026-03-01 11:00:00', 'card-3', 'GB', 1200.00, TRUE),
  ('2026-03-01 11:10:00', 'card-3', 'GB', 900.00, TRUE);
END INPUT;
EXPECT Alerts VALUES ('2026-03-01 11:10:00', 'card-3', 'overspending', '2100.00 in an hour');
