import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

public final class Wait extends HttpServlet {
  private static final long serialVersionUID = 1;

  @Override
  protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
    try {
      Thread.sleep(Long.parseLong(request.getRequestURI().substring(1)));
    } catch (InterruptedException interruption) {
      throw new IOException(interruption);
    }
    response.getWriter().print("ok");
  }
}
