// On SIGTERM it closes its server, and leaves the exit to the event loop. An idle connection to Redis keeps that alive.
const http = require('http');
const net = require('net');

const cache = net.connect(6379, process.env.REDIS);
const server = http.createServer().listen(8080);

process.once('SIGTERM', () => {
  server.close();
  if (process.env.FIXED) cache.destroy();
});
