import { Readable } from "node:stream";
import { gunzipSync } from "node:zlib";
import { S3 } from "@aws-sdk/client-s3";
import { report } from "./report.js";

const client = new S3({ forcePathStyle: true });
const object = { Bucket: "bucket", Key: "a//b c" };
const large = Buffer.alloc(3_000_000, "s");

await report({
  put: async () => (await client.putObject({ ...object, Body: large })).$metadata.httpStatusCode,
  put_stream: async () => {
    const upload = { ...object, Body: Readable.from([large]), ContentLength: large.length };
    return (await client.putObject(upload)).$metadata.httpStatusCode;
  },
  get: async () => (await client.getObject(object)).Body.transformToString(),
  get_compressed: async () => {
    const { Body } = await client.getObject({ Bucket: "bucket", Key: "packed" });
    return gunzipSync(await Body.transformToByteArray()).toString();
  },
  list: async () => (await client.listObjectsV2({ Bucket: "bucket" })).KeyCount,
});
