INSERT INTO Clicks VALUES
  ('2026-03-01 09:00:00', 'v-1', '/'),
  ('2026-03-01 09:01:00', 'monitor-1', '/health'),
  ('2026-03-01 09:02:00', 'v-2', '/'),
  ('2026-03-01 09:20:00', 'v-1', '/cart');
EXPECT OutputStream EMPTY;

-- Half an hour has passed for one visitor, while the other's visit goes on.
INSERT INTO Clicks VALUES ('2026-03-01 09:40:00', 'v-1', '/tents');
EXPECT OutputStream VALUES ('v-2', '2026-03-01 09:02:00', '2026-03-01 09:02:00', 1, 'bounced');

-- Coming back later begins a new visit.
INSERT INTO Clicks VALUES ('2026-03-01 11:00:00', 'v-1', '/cart'), ('2026-03-01 11:02:00', 'v-1', '/thanks');
EXPECT OutputStream VALUES ('v-1', '2026-03-01 09:00:00', '2026-03-01 09:40:00', 3, 'left a cart');

END INPUT;
EXPECT OutputStream VALUES ('v-1', '2026-03-01 11:00:00', '2026-03-01 11:02:00', 2, 'bought');
