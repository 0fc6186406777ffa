import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.FileWriter;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.concurrent.Executors;

/** See README.md. */
public final class Server {
  private static final boolean FIXED = System.getenv("FIXED") != null;

  private static void note(String event) throws IOException {
    try (FileWriter log = new FileWriter(System.getenv("WORKLOAD_LOG"), true)) {
      log.write(event + " 0\n");
    }
  }

  private static void answer(HttpExchange exchange) throws IOException {
    try (exchange) {
      Thread.sleep(Long.parseLong(exchange.getRequestURI().getPath().substring(1)));
      exchange.sendResponseHeaders(200, -1);
    } catch (InterruptedException interrupted) {
      throw new IOException(interrupted);
    }
  }

  private static void callPeer() throws IOException {
    String[] address = System.getenv("PEER").split(":");
    try (Socket peer = new Socket(address[0], Integer.parseInt(address[1]))) {
      peer.setSoTimeout(FIXED ? 100 : 0);
      peer.getOutputStream().write('f');
      peer.getInputStream().read();
    } catch (SocketTimeoutException expected) {
      note("timeout");
    }
  }

  private static void stop(HttpServer server, String situation) throws IOException, InterruptedException {
    note("term");
    server.stop(situation.equals("drain") && !FIXED ? 100 : 0);
    switch (situation) {
      case "peer" -> callPeer();
      case "child" -> {
        Process child = new ProcessBuilder("sleep", "100").start();
        if (FIXED) child.destroy();
        child.waitFor();
      }
      case "cpu" -> {
        for (long start = System.nanoTime(); !FIXED && System.nanoTime() - start < 3e9; ) Thread.onSpinWait();
      }
      case "timer" -> Thread.sleep(FIXED ? 0 : 3000);
      default -> {}
    }
    note("exit");
  }

  public static void main(String[] arguments) throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
    server.createContext("/", Server::answer);
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      try {
        stop(server, arguments[0]);
      } catch (IOException | InterruptedException error) {
        error.printStackTrace();
      }
    }));
    note("ready");
  }
}
