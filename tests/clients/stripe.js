import Stripe from "stripe";
import { collect, report } from "./report.js";

const client = new Stripe(process.env.STRIPE_API_KEY, {
  host: process.env.STRIPE_HOST,
  port: process.env.STRIPE_PORT,
  protocol: process.env.STRIPE_PROTOCOL,
});

await report({
  create: async () => (await client.customers.create({ name: "a b" })).id,
  list: () => collect(client.customers.list(), (customer) => customer.id),
  refused: () => client.customers.del("cus_1"),
});
