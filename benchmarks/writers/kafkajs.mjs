// Plays a script with KafkaJS.

import { createReadStream } from "node:fs";
import { createRequire } from "node:module";
import { argv } from "node:process";
import { createInterface } from "node:readline";

// KafkaJS is CommonJS, and Node finds only some of its names for an `import`.
const { CompressionTypes, Kafka, logLevel, Partitioners } = createRequire(import.meta.url)("kafkajs");
const CODECS = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP };
const MOST_AT_ONCE = 1000;

const [bootstrap, topics, script] = argv.slice(2);
const kafka = new Kafka({ brokers: bootstrap.split(","), logLevel: logLevel.NOTHING });
let producer, transaction, compression;
let messages = [];

async function flush() {
  const topicMessages = topics.split(",").map((topic) => ({ topic, messages }));
  if (messages.length) await (transaction ?? producer).sendBatch({ topicMessages, compression });
  messages = [];
}

for await (const line of createInterface({ input: createReadStream(script) })) {
  const [step, ...fields] = line.split("\t");
  if (step !== "send" || messages.length >= MOST_AT_ONCE) await flush();
  if (step === "send") {
    const [key, timestamp, value] = fields;
    messages.push({ key, timestamp, value });
  } else if (step === "open") {
    const [codec, transactionalId] = fields;
    compression = CODECS[codec];
    producer = kafka.producer({
      createPartitioner: Partitioners.DefaultPartitioner,
      idempotent: true,
      maxInFlightRequests: 1,
      transactionalId: transactionalId || undefined,
    });
    await producer.connect();
  } else if (step === "begin") {
    transaction = await producer.transaction();
  } else if (step === "commit" || step === "abort") {
    await transaction[step]();
    transaction = undefined;
  } else if (step === "close") {
    await producer.disconnect();
  } else {
    throw new Error(`unknown step: ${line}`);
  }
}
