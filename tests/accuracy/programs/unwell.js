// An HTTP server that falls ill when the file $LEDGER.sick appears, in the way that its argument names.
const fs = require("fs");
const http = require("http");

const isSick = () => !process.env.FIXED && fs.existsSync(`${process.env.LEDGER}.sick`);

function compute(millis) {
  for (const before = process.cpuUsage(); process.cpuUsage(before).user < millis * 1000;) JSON.stringify(process.versions);
}

const server = http.createServer((request, response) => {
  if (process.argv[2] === "computes" && isSick()) compute(250);
  response.end("ok");
}).listen(8080);

setInterval(() => {
  if (process.argv[2] === "closes" && isSick()) server.close();
  // A synchronous call holds up the event loop, as readFileSync does on a slow disk.
  if (process.argv[2] === "stalls" && isSick()) require("child_process").execFileSync("sleep", ["4"]);
}, 200);
process.on("SIGTERM", () => process.exit(0));
