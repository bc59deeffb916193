import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Three clients each send a line a minute to an echo server, and then wait in vain for more. */
public final class Timers {
    private static final long START = System.nanoTime();

    private static long seconds() {
        return Math.round((System.nanoTime() - START) / 1e9);
    }

    private static volatile long ticks;

    private static void tick() {
        try {
            for (; ; ticks++) {
                Thread.sleep(100);
            }
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    private static Void echo(Socket socket) throws Exception {
        var out = new PrintWriter(socket.getOutputStream(), true);
        new BufferedReader(new InputStreamReader(socket.getInputStream())).lines().forEach(out::println);
        return null;
    }

    private static Void talk(int id, ServerSocket server) throws Exception {
        try (var socket = new Socket(server.getInetAddress(), server.getLocalPort())) {
            socket.setSoTimeout(30_000);
            var out = new PrintWriter(socket.getOutputStream(), true);
            var in = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            for (int round = 0; round < 3; round++) {
                Thread.sleep(60_000);
                out.println(id + " " + ticks + " " + new java.security.SecureRandom().nextInt());
                System.out.println("echo at " + seconds() + ": " + in.readLine());
            }
            in.readLine();
        } catch (SocketTimeoutException expected) {
            System.out.println("timeout at " + seconds());
        }
        return null;
    }

    public static void main(String[] args) throws Exception {
        // As Netty's timer does, this ticks while nothing else happens.
        var ticker = new Thread(Timers::tick);
        ticker.setDaemon(true);
        ticker.start();
        var pool = Executors.newCachedThreadPool();
        try (var server = new ServerSocket(0, 8, InetAddress.getLoopbackAddress())) {
            for (int id = 0; id < 3; id++) {
                int client = id;
                pool.submit(() -> talk(client, server));
                var socket = server.accept();
                pool.submit(() -> echo(socket));
            }
        }
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.HOURS);
    }
}
