// Makes each call in turn, and prints one JSON object of what each gave or threw.
export async function report(calls) {
  const results = {};
  for (const [name, call] of Object.entries(calls)) {
    try {
      results[name] = (await call()) ?? null;
    } catch (error) {
      results[name] = { status: error.status ?? error.statusCode, error: error.message };
    }
  }
  console.log(JSON.stringify(results));
}

export async function collect(iterable, pick) {
  const picked = [];
  for await (const item of iterable) picked.push(pick(item));
  return picked;
}
