// sessions.js PORT|PATH: has a periodic timer, and on SIGTERM waits for its sessions, which it never ends itself.
const net = require('net');

const sessions = new Set();
const server = net.createServer({ allowHalfOpen: true }, (session) => sessions.add(session.on('error', () => {})));
setInterval(() => {}, 5000);

process.once('SIGTERM', () => {
  server.close(() => process.exit(0));
  if (process.env.FIXED) sessions.forEach((session) => session.destroy());
});
server.listen(process.argv[2]);
