CREATE SCHEMA shop;
CREATE TABLE shop.orders AS SELECT i AS id, i % 50 AS customer, (i * 7919) % 3000 AS scattered, repeat('x', 100) AS note FROM generate_series(1, 3000) i;
ALTER TABLE shop.orders ADD PRIMARY KEY (id);
CREATE INDEX orders_scattered ON shop.orders (scattered);
CREATE TABLE customers (id int PRIMARY KEY, visits int) WITH (fillfactor = 50);
INSERT INTO customers SELECT i, 0 FROM generate_series(0, 49) i;
CREATE TABLE documents (id int, body text);
ALTER TABLE documents ALTER body SET STORAGE external;
INSERT INTO documents SELECT i, repeat(md5(i::text), 500) FROM generate_series(1, 4) i;
CREATE TABLE places AS SELECT i AS id, point(i % 40, i / 40) AS spot, ARRAY[i % 7, i] AS tags, i::text AS name FROM generate_series(1, 1000) i;
CREATE INDEX places_gist ON places USING gist (spot);
CREATE INDEX places_gin ON places USING gin (tags) WITH (fastupdate = off);
CREATE INDEX places_hash ON places USING hash (name);
CREATE INDEX places_spgist ON places USING spgist (name);
CREATE INDEX places_brin ON places USING brin (id);
CREATE TABLE log (id serial PRIMARY KEY, line text);

-- Runs a query with some settings, and sends EXPLAIN's view of that very execution as a notice.
CREATE PROCEDURE explain_buffers(query text, VARIADIC settings text[] DEFAULT '{}') LANGUAGE plpgsql AS $$
DECLARE
  plan json;
  setting text;
BEGIN
  FOREACH setting IN ARRAY settings LOOP
    EXECUTE 'SET LOCAL ' || setting;
  END LOOP;
  EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) ' || query INTO plan;
  RAISE NOTICE '%', plan;
  FOREACH setting IN ARRAY settings LOOP
    EXECUTE 'RESET ' || split_part(setting, '=', 1);
  END LOOP;
END $$;
