// An HTTP server that crashes on SIGTERM. With FIXED, it finishes its requests.
const server = require("http").createServer((request, response) => {
  setTimeout(() => response.end("ok"), Number(request.url.slice(1)));
}).listen(8080);

process.on("SIGTERM", () => (process.env.FIXED ? server.close(() => process.exit(0)) : process.abort()));
