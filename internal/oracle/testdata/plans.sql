-- A query a line, after "SETTING=VALUE ... |" where it needs settings, and "N+" where it needs a version.
SELECT 1
SELECT * FROM c WHERE false
SELECT * FROM c WHERE (SELECT count(*) FROM o) < 0
SELECT generate_series(1, id) FROM c WHERE id < 5
SELECT * FROM empty
SELECT * FROM o WHERE maybe = 4
SELECT id + 1 FROM o
SELECT * FROM o TABLESAMPLE BERNOULLI (10) REPEATABLE (1)
SELECT * FROM o WHERE id = 42
SELECT * FROM o ORDER BY id DESC LIMIT 5
enable_bitmapscan=off enable_seqscan=off | SELECT c FROM o WHERE c < 5
SELECT max(id), min(id) FROM o
enable_indexscan=off enable_seqscan=off | SELECT * FROM o WHERE amount < 10
enable_indexscan=off enable_seqscan=off | SELECT * FROM o WHERE amount = 10 OR c = 7
enable_indexscan=off enable_seqscan=off random_page_cost=0.01 cpu_tuple_cost=5 | SELECT * FROM o WHERE amount < 10 AND c < 9
enable_indexscan=off enable_seqscan=off | SELECT * FROM o WHERE amount = ANY (ARRAY[1, 2, 3])
SELECT * FROM o WHERE ctid = '(1,2)'
enable_seqscan=off | SELECT * FROM o WHERE ctid > '(1,0)' AND ctid < '(2,5)'
SELECT * FROM (SELECT * FROM o ORDER BY amount OFFSET 3) s WHERE maybe = 1
SELECT * FROM generate_series(1, 50) g WHERE g % 2 = 0
SELECT * FROM c, LATERAL generate_series(1, c.id % 4) g
SELECT * FROM XMLTABLE('/r/x' PASSING '<r><x>1</x><x>2</x></r>' COLUMNS v int PATH '.')
17+ | SELECT * FROM JSON_TABLE('[1, 2, 3]', '$[*]' COLUMNS (v int PATH '$'))
SELECT * FROM (VALUES (1), (2), ((SELECT count(*) FROM c))) v
WITH w AS MATERIALIZED (SELECT * FROM c WHERE id < 30) SELECT * FROM w a JOIN w b ON a.id = b.id + 1
WITH w AS MATERIALIZED (SELECT * FROM o) SELECT * FROM w LIMIT 3
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 20) SELECT * FROM r
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT o.c FROM r JOIN o ON o.id = r.n + 1) SELECT * FROM r
SELECT count(*) FROM custom
SELECT * FROM far_c WHERE id < 10
SELECT id FROM far_c UNION ALL SELECT id FROM far_empty UNION ALL SELECT id FROM c
UPDATE far_c SET country = 'x' WHERE id < 3
enable_hashjoin=off enable_mergejoin=off | SELECT * FROM o a JOIN o b ON b.id = a.c WHERE a.id < 20
enable_hashjoin=off enable_mergejoin=off | SELECT * FROM o LEFT JOIN c ON c.id = o.maybe
enable_hashjoin=off enable_mergejoin=off | SELECT * FROM c a JOIN c b ON a.note < b.note WHERE a.id < 9 AND b.country = 'c1'
enable_hashjoin=off enable_mergejoin=off | SELECT * FROM c WHERE NOT EXISTS (SELECT FROM o WHERE o.c = c.id)
enable_hashjoin=off enable_nestloop=off | SELECT * FROM o JOIN c ON c.id = o.c
enable_hashjoin=off enable_nestloop=off | SELECT * FROM o a FULL JOIN o b ON a.maybe = b.amount
enable_mergejoin=off enable_nestloop=off | SELECT * FROM o JOIN c ON c.id = o.c
enable_mergejoin=off enable_nestloop=off | SELECT * FROM c LEFT JOIN o ON c.id = o.c
enable_mergejoin=off enable_nestloop=off | SELECT * FROM wide JOIN o ON o.maybe = wide.id
enable_mergejoin=off enable_nestloop=off | SELECT * FROM c WHERE EXISTS (SELECT FROM wide WHERE wide.id = c.id)
enable_mergejoin=off enable_nestloop=off | SELECT * FROM c WHERE NOT EXISTS (SELECT FROM wide WHERE wide.id = c.id * 50)
enable_mergejoin=off enable_nestloop=off | SELECT * FROM empty JOIN c USING (id)
enable_mergejoin=off enable_nestloop=off work_mem=64kB | SELECT count(*) FROM wide a JOIN wide b ON a.id = b.id + b.v
enable_mergejoin=off enable_nestloop=off | SELECT count(*) FROM o JOIN c a ON a.id = o.c JOIN c b ON b.id = o.amount JOIN c d ON d.id = o.maybe JOIN c e ON e.id = a.id + 9 JOIN c f ON f.id = b.id + 20 JOIN c g ON g.id = e.id + 30
SELECT * FROM o ORDER BY maybe, amount
work_mem=64kB | SELECT * FROM wide ORDER BY v, k OFFSET 3990
SELECT * FROM o ORDER BY c, maybe LIMIT 30
enable_hashagg=off | SELECT maybe FROM o GROUP BY maybe
SELECT count(*) FROM o
SELECT maybe, sum(amount) FROM o GROUP BY maybe HAVING count(*) > 5
enable_hashagg=off | SELECT maybe, sum(amount) FROM o GROUP BY maybe
SELECT maybe, c, count(*) FROM o GROUP BY ROLLUP (maybe, c)
SELECT id, rank() OVER (PARTITION BY maybe ORDER BY amount), sum(id) OVER () FROM o
enable_hashagg=off | SELECT DISTINCT amount + 1 FROM o
SELECT id FROM c INTERSECT SELECT c FROM o
enable_hashagg=off | SELECT amount FROM o EXCEPT ALL SELECT id FROM c
SELECT id FROM c UNION ALL SELECT id FROM o LIMIT 7
SELECT * FROM o WHERE id < 10 FOR UPDATE
SELECT * FROM o LIMIT 0
SELECT id, (SELECT sum(amount) FROM o WHERE o.c = c.id) FROM c
SELECT * FROM c WHERE id NOT IN (SELECT c FROM o)
SELECT * FROM c WHERE id < 3 OR EXISTS (SELECT FROM o WHERE o.c = c.id AND o.amount > (SELECT avg(n) FROM sink WHERE n <> c.id))
SELECT CASE WHEN id > 0 THEN 1 ELSE (SELECT count(*) FROM o) END FROM c
SELECT * FROM p
SELECT * FROM p WHERE day = fifteen()
SELECT * FROM p WHERE day = (SELECT 25)
SELECT * FROM p WHERE day < fifteen() AND n > (SELECT min(id) FROM c WHERE id > p.day)
enable_sort=off | SELECT * FROM p WHERE day < fifteen() ORDER BY n LIMIT 10
enable_hashjoin=off enable_mergejoin=off enable_material=off | SELECT * FROM (VALUES (1), (2), (12)) v (d), LATERAL (SELECT count(*) FROM p WHERE day = d) s
INSERT INTO sink SELECT id, amount FROM o WHERE id BETWEEN 100 AND 120
INSERT INTO sink VALUES (1, 1), (500, 2) ON CONFLICT (id) DO UPDATE SET n = (SELECT count(*) FROM c WHERE id > excluded.n) RETURNING *
INSERT INTO p SELECT id % 30, id FROM c RETURNING (SELECT count(*) FROM sink WHERE id = day)
INSERT INTO watched SELECT id FROM c
UPDATE sink SET n = c.id FROM c WHERE c.id = sink.id
UPDATE p SET day = 29 - day WHERE n < 40
DELETE FROM sink WHERE id < 5 RETURNING id
WITH gone AS (DELETE FROM sink WHERE id > 15 RETURNING id) SELECT 1
15+ | MERGE INTO sink USING c ON c.id = sink.id WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (c.id + 1000, 0)
parallel | SELECT count(*) FROM wide WHERE v <> 3
parallel | SELECT k, count(*) FROM wide GROUP BY k
parallel | SELECT * FROM wide ORDER BY v, k
parallel enable_mergejoin=off enable_nestloop=off | SELECT count(*) FROM wide a JOIN wide2 b USING (id)
parallel enable_parallel_hash=off enable_mergejoin=off enable_nestloop=off | SELECT count(*) FROM wide a JOIN c ON c.id = a.k
parallel | SELECT count(*) FROM (SELECT id FROM wide UNION ALL SELECT id FROM wide2) s
parallel enable_seqscan=off enable_bitmapscan=off | SELECT sum(v) FROM wide WHERE id < 3000
parallel enable_seqscan=off enable_indexscan=off | SELECT sum(v) FROM wide WHERE id < 3000
parallel | SELECT count(*) FROM wide WHERE k < (SELECT max(maybe) FROM o)
parallel enable_material=off | SELECT * FROM (SELECT k, count(*) FROM wide GROUP BY k) s RIGHT JOIN (VALUES (1), (2), (3)) v (x) ON true
