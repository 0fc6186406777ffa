// Sends each session a message twice a second. Only the repaired one says goodbye before it exits.
const { WebSocketServer } = require('ws');

const server = new WebSocketServer({ port: 8080 });
setInterval(() => server.clients.forEach((session) => session.send('tick')), 500);

process.once('SIGTERM', () => {
  if (!process.env.FIXED) process.exit(0);
  server.close(() => process.exit(0));
  server.clients.forEach((session) => session.close(1001));
});
