// Three clients, in worker threads, each send a line a minute to an echo server, and then wait in vain for more.
const { randomInt } = require('node:crypto');
const { once } = require('node:events');
const { writeSync } = require('node:fs');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker, isMainThread, workerData } = require('node:worker_threads');

async function talk({ id, port, start }) {
  const seconds = () => Math.round((Date.now() - start) / 1000);
  const socket = net.connect(port, '127.0.0.1');
  for (let round = 0; round < 3; round++) {
    await sleep(60_000);
    socket.write(`${id} ${randomInt(1e9)}\n`);
    const [line] = await once(socket, 'data');
    writeSync(1, `echo at ${seconds()}: ${line}`);
  }
  await once(socket.setTimeout(30_000), 'timeout');
  writeSync(1, `timeout at ${seconds()}\n`);
  socket.end();
}

if (isMainThread) {
  const server = net.createServer((socket) => socket.pipe(socket)).unref();
  server.listen(0, '127.0.0.1', () => {
    for (let id = 0; id < 3; id++) {
      new Worker(__filename, { workerData: { id, port: server.address().port, start: Date.now() } });
    }
  });
} else {
  talk(workerData);
}
