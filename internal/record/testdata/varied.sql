-- Statements that reach as much of the server as possible, separated by blank lines.
SELECT regexp_replace(name, '(\w+) (\d)(\d*?)(?=7)', '\3-\2', 'g'), name ~* '^c.{3,}r [1-4]+$', name SIMILAR TO '%(12|34)%',
       regexp_split_to_array(name, '[aeiou]'), initcap(reverse(name)), md5(name), sha256(name::bytea), format('%L %I', name, country)
FROM customers WHERE id < 300;

SELECT sqrt(x), cbrt(x), ln(x), exp(x / 50), sin(x), atan2(x, 3), x::float4 / 7, x::numeric ^ 0.37, round((x / 3)::numeric, 20),
       to_char(x * 1000, 'FM999G999D00'), width_bucket(x, 0, 100, 7), 'NaN'::float8 > x, (x * 1e300)::text
FROM (SELECT i::float8 * 1.01 AS x FROM generate_series(1, 100) i) s;

SELECT stddev(price), var_pop(price::float8), corr(id, price::float8), regr_slope(id, price::float8), avg(id::int8),
       percentile_cont(0.3) WITHIN GROUP (ORDER BY price), mode() WITHIN GROUP (ORDER BY category), string_agg(DISTINCT category, ',')
FROM products GROUP BY ROLLUP (category) ORDER BY 1;

SELECT id, rank() OVER w, lag(price) OVER w, ntile(7) OVER w, sum(price) OVER (w ROWS BETWEEN 3 PRECEDING AND 1 FOLLOWING)
FROM products WINDOW w AS (PARTITION BY category ORDER BY price, id) ORDER BY id;

SELECT d, age(d, '1999-02-28'), to_char(d, 'Day DDth Mon IYYY HH24:MI'), date_trunc('quarter', d), extract(dow FROM d),
       d AT TIME ZONE 'UTC+3', justify_interval(d - '2020-01-01'), to_date(to_char(d, 'J'), 'J')
FROM generate_series(timestamp '2023-12-25', '2024-04-01', '31 hours') d;

SELECT jsonb_pretty(j), j @> '{"id": 3}', jsonb_path_query_array(j, '$.* ? (@.type() == "number")'), j - 'name', json_typeof(j::json)
FROM (SELECT to_jsonb(p) AS j FROM products p WHERE id < 50) s;

SELECT ts_rank(v, q), ts_headline(t, q), v @@ q
FROM (VALUES ('The quick brown foxes were jumping over lazily sleeping dogs')) s(t), to_tsvector('english', t) v, to_tsquery('english', 'fox & !cat') q;

SELECT array_agg(i ORDER BY -i), range_agg(int4range(i * 3, i * 3 + 2)), max(inet '10.0.0.0' + i), bit_or(i::bit(8)),
       sum(area(circle(point(i, i), i))), bool_and(polygon '((0,0),(0,99),(99,0))' @> point(i, 1)), sum(i::money)
FROM generate_series(1, 40) i;

WITH RECURSIVE t(n, path) AS (SELECT 1, ARRAY[1] UNION ALL SELECT n * 2 + b, path || n FROM t, (VALUES (0), (1)) v(b) WHERE n < 200)
SELECT n, path FROM t EXCEPT SELECT 5, ARRAY[1, 1, 2] ORDER BY 1;

SET LOCAL enable_hashjoin = off; SET LOCAL work_mem = '64kB';
SELECT c.country, count(DISTINCT o.status) FROM customers c FULL JOIN orders o ON o.customer_id = c.id AND o.id < 3000
WHERE c.id < 2000 AND NOT EXISTS (SELECT FROM products p WHERE p.id = c.id * 3) GROUP BY 1 ORDER BY 1;

CREATE TABLE parts (id int PRIMARY KEY, tags int[], place point, note text CHECK (note <> '')) PARTITION BY HASH (id);
CREATE TABLE parts0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT i, ARRAY[i % 7, i % 11], point(i % 31, i % 17), repeat(md5(i::text), 1 + i % 100) FROM generate_series(1, 300) i;
CREATE INDEX ON parts USING gin (tags); CREATE INDEX ON parts USING gist (place); CREATE INDEX ON parts USING spgist (place);
CREATE INDEX ON parts USING hash (note); CREATE INDEX ON parts USING brin (id); ANALYZE parts; SET LOCAL enable_seqscan = off;
INSERT INTO parts VALUES (7) ON CONFLICT (id) DO UPDATE SET note = 'again' RETURNING *;
UPDATE parts SET id = id + 1000 WHERE tags @> '{3}'; DELETE FROM parts WHERE place <@ box '(0,0),(3,3)';
SELECT id, length(note) FROM parts ORDER BY place <-> point '(5,5)', id;

CREATE TABLE log (entry text); CREATE TABLE children (parent int REFERENCES products DEFERRABLE);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  BEGIN PERFORM 1 / (NEW.parent % 3);
  EXCEPTION WHEN division_by_zero THEN INSERT INTO log VALUES (SQLERRM || NEW.parent);
  END;
  RETURN NEW;
END $$;
CREATE TRIGGER note BEFORE INSERT ON children FOR EACH ROW EXECUTE FUNCTION note();
INSERT INTO children SELECT generate_series(1, 30); SAVEPOINT s; TRUNCATE log; ROLLBACK TO s; TABLE log;

SELECT pg_get_viewdef(oid) FROM pg_class WHERE relname IN ('pg_stats', 'columns', 'pg_stat_activity') ORDER BY relname;

EXPLAIN (COSTS off, VERBOSE, FORMAT yaml) SELECT * FROM information_schema.key_column_usage;

DECLARE c SCROLL CURSOR FOR SELECT id FROM customers ORDER BY name LIMIT 50; FETCH 5 FROM c; FETCH BACKWARD 2 FROM c;

SELECT xpath('//b/text()', xmlelement(name a, xmlelement(name b, 'x<y')))::text, convert_to('é', 'LATIN1');

CREATE TEMP TABLE lines (line text); COPY lines FROM PROGRAM 'echo forked'; TABLE lines;

SELECT count(*), sum(seconds) FROM page_views WHERE channel <> 3 AND id < 20000;

SET LOCAL jit_above_cost = 0; SELECT sum(id * 2 + 1), max(name) FROM products WHERE price > 50;

-- fails
SELECT xmlparse(DOCUMENT '<a><b></a>');

-- fails
CREATE FUNCTION endless(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN endless(n + 1); END'; SELECT endless(0);

-- fails
SET LOCAL statement_timeout = 20; SELECT pg_sleep(60);

-- fails
SELEC 1;
