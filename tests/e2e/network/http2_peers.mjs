// Node's HTTP/2 as a server and as clients. The first argument names the one to run.
import fs from "node:fs";
import http2 from "node:http2";
import tls from "node:tls";

const limits = { maxSessionMemory: 1000 };

function connect(host, port) {
  const options = { host, port, servername: "api.test", ALPNProtocols: ["h2"] };
  const createConnection = () => tls.connect({ ...options, rejectUnauthorized: false });
  const session = http2.connect(`https://api.test:${port}`, { createConnection, ...limits });
  return new Promise((resolve) => session.on("connect", () => resolve(session)));
}

function echo(home, port) {
  const read = (name) => fs.readFileSync(`${home}/${name}`);
  const server = http2.createSecureServer({ cert: read("site.pem"), key: read("site.key"), ...limits });
  server.listen(port).on("stream", (stream) => {
    stream.respond();
    stream.on("error", () => {}).pipe(stream);
  });
}

// Starts all the requests, and then reads the responses one after another.
async function readInTurn(host, port, path, count, uploaded) {
  const session = await connect(host, port);
  const head = { ":path": path, ":method": Number(uploaded) ? "POST" : "GET" };
  const streams = Array.from({ length: count }, () => session.request(head));
  const body = Buffer.alloc(Number(uploaded));

  session.setLocalWindowSize(1 << 30);
  if (body.length) streams.forEach((stream) => stream.end(body));
  for (const stream of streams) {
    let length = 0;
    for await (const part of stream) length += part.length;
    console.log(length);
  }
  session.close();
}

// Keeps 50 requests going on each of several connections, until the server ends it.
async function untilGoaway(host, port, path, connections) {
  for (let i = 0; i < connections; i++) {
    const session = await connect(host, port);
    const next = () => {
      if (session.closed || session.destroyed) return;
      const stream = session.request({ ":path": path }).on("error", () => {});
      let status;
      let wasSent = true;
      stream.resume().on("response", (head) => (status = head[":status"]));
      stream.on("frameError", () => (wasSent = false));
      stream.on("close", () => {
        if (wasSent) console.log(`${status} ${stream.rstCode}`);
        next();
      });
    };
    for (let j = 0; j < 50; j++) next();
  }
}

const [name, ...rest] = process.argv.slice(2);
await { echo, readInTurn, untilGoaway }[name](...rest);
