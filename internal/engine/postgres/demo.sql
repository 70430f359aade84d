-- Sample data for the demo. Every value is computed from the row number, so
-- each load gives the same rows.

CREATE TABLE customers (
    id      integer PRIMARY KEY,
    name    text NOT NULL,
    country text NOT NULL,
    profile jsonb NOT NULL  -- large enough to be stored compressed
);

CREATE TABLE orders (
    id          integer PRIMARY KEY,
    customer_id integer NOT NULL,
    status      text NOT NULL,
    amount      numeric(8, 2) NOT NULL
);

INSERT INTO customers
SELECT n, 'Customer ' || n, (ARRAY['Brazil', 'Canada', 'Germany', 'India', 'Japan', 'Kenya'])[1 + n * n % 11 % 6],
       jsonb_build_object('free_shipping', 50 + n % 4 * 25, 'visits',
           (SELECT jsonb_agg(jsonb_build_object('page', '/products/' || n * v % 97, 'day', v)) FROM generate_series(1, 50) AS v))
FROM generate_series(1, 500) AS n;

INSERT INTO orders
SELECT n, 1 + n * 37 % 500, CASE WHEN n % 7 = 0 THEN 'open' ELSE 'shipped' END, (500 + n * 7919 % 20000) / 100.0
FROM generate_series(1, 10000) AS n;

VACUUM ANALYZE customers, orders;
