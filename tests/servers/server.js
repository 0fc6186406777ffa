// See README.md. With the argument `none`, the server has no handler.
const { spawn } = require('child_process');
const fs = require('fs');
const http = require('http');
const net = require('net');

const fixed = Boolean(process.env.FIXED);
const note = (event) => fs.appendFileSync(process.env.WORKLOAD_LOG, `${event} 0\n`);
const server = http.createServer((request, reply) => setTimeout(() => reply.end('ok'), Number(request.url.slice(1))));

const stop = {
  exit: (done) => done(),
  drain(done) {
    server.on('close', done);
    if (fixed) server.closeAllConnections();
  },
  peer(done) {
    const [host, port] = process.env.PEER.split(':');
    net.connect(Number(port), host).on('data', done).setTimeout(fixed ? 100 : 0, done).write('flush');
  },
  child(done) {
    const child = spawn('sleep', ['100']).on('exit', done);
    if (fixed) child.kill();
  },
  cpu(done) {
    for (const until = Date.now() + (fixed ? 0 : 3000); Date.now() < until;);
    done();
  },
  timer: (done) => setTimeout(done, fixed ? 0 : 3000),
}[process.argv[2]];

if (stop) {
  process.once('SIGTERM', () => {
    note('term');
    server.close();
    stop(() => {
      note('exit');
      process.exit(0);
    });
  });
}
server.listen(process.env.PORT ?? 8080, () => note('ready'));
