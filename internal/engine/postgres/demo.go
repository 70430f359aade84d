package postgres

import _ "embed" // for the sample data

// DemoSetup is a setup script that loads the demo's sample data.
//
//go:embed demo.sql
var DemoSetup string

// DemoQuery is the query that the demo traces. Its plan looks harmless, but the
// join's filter decompresses a customer's profile for every order.
const DemoQuery = `SELECT c.country, count(*) AS orders, sum(o.amount) AS revenue
FROM orders o JOIN customers c ON c.id = o.customer_id
WHERE o.status = 'shipped' AND o.amount >= (c.profile->>'free_shipping')::int
GROUP BY c.country
ORDER BY revenue DESC`
