// Serves the ports 8069 to 8080. On SIGTERM it closes them in that order, and finishes its requests.
const http = require('http');

const answer = (request, reply) => setTimeout(() => reply.end('ok'), Number(request.url.slice(1)));
const servers = Array.from({ length: 12 }, (_, i) => http.createServer(answer).listen(8069 + i));

process.once('SIGTERM', () => servers.forEach((server) => server.close()));
