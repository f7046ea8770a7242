import { Octokit } from "@octokit/rest";
import { report } from "./report.js";

const client = new Octokit({
  auth: process.env.GITHUB_TOKEN,
  baseUrl: process.env.GITHUB_API_URL,
});
const site = { owner: "acme", repo: "site" };

await report({
  content: async () => (await client.repos.getContent({ ...site, path: "dir/a b.txt" })).data.name,
  issues: async () =>
    (await client.paginate(client.issues.listForRepo, site)).map((issue) => issue.number),
  moved: async () => (await client.repos.get({ owner: "acme", repo: "old" })).data.name,
  refused: () => client.repos.delete(site),
});
