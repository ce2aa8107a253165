-- One warm reading is smoothed away. A second is not.
INSERT INTO Readings VALUES
  ('2026-03-01 09:00:00', 'fridge-1', 4), ('2026-03-01 09:01:00', 'fridge-1', 4), ('2026-03-01 09:02:00', 'fridge-1', 9);
EXPECT Alerts EMPTY;
INSERT INTO Readings VALUES ('2026-03-01 09:03:00', 'fridge-1', 8);
EXPECT Alerts VALUES ('2026-03-01 09:03:00', 'fridge-1', 'too warm', 7);

-- A freezer rises four times, though still within its limit.
INSERT INTO Readings VALUES
  ('2026-03-01 09:03:00', 'freezer-1', -20), ('2026-03-01 09:04:00', 'freezer-1', -19),
  ('2026-03-01 09:05:00', 'freezer-1', -18), ('2026-03-01 09:06:00', 'freezer-1', -17),
  ('2026-03-01 09:07:00', 'freezer-1', -16), ('2026-03-01 09:08:00', 'freezer-1', -18);
EXPECT Alerts VALUES ('2026-03-01 09:07:00', 'freezer-1', 'warming', -16);

-- The next reading shows that five minutes have passed with no word from the fridge.
INSERT INTO Readings VALUES ('2026-03-01 09:09:00', 'freezer-1', -18);
EXPECT Alerts VALUES ('2026-03-01 09:03:00', 'fridge-1', 'silent since', 8);
