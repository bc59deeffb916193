package lockstride;

import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.springframework.data.redis.connection.MessageListener;
import org.springframework.data.redis.listener.ChannelTopic;

/** Takes a container through its life against canned answers, so that copies of this process have its classes ready. */
final class WarmUp {
    private static final int MESSAGES = 20;
    private static final String CHANNEL = "$1\r\nk\r\n";

    private volatile Socket subscriber;

    private WarmUp() {}

    /** It leaves no socket and no container behind. */
    static void run() throws Exception {
        JsonParser.parseString(Harness.object("id", 1, "params", Harness.object("do", "it", "now", true)).toString());
        ExecutorService threads = Executors.newCachedThreadPool();
        try (ServerSocket server = new ServerSocket(0, 8, InetAddress.getByName("127.0.0.1"))) {
            WarmUp canned = new WarmUp();
            threads.submit(() -> {
                while (true) {
                    Socket connection = server.accept();
                    threads.submit(() -> canned.serve(connection));
                }
            });
            exercise(Adapter.Node.start("redis://127.0.0.1:" + server.getLocalPort(), threads));
        }
        threads.shutdown();
        System.gc();
    }

    private static void exercise(Adapter.Node node) throws Exception {
        CountDownLatch heard = new CountDownLatch(MESSAGES);
        MessageListener listener = (message, pattern) -> heard.countDown();
        node.container().addMessageListener(listener, new ChannelTopic("k"));
        for (int sent = 0; sent < MESSAGES; sent++) {
            node.publish("k", "m");
        }
        heard.await();
        node.container().removeMessageListener(listener, new ChannelTopic("k"));
        node.container().destroy();
        node.connections().destroy();
    }

    private Void serve(Socket connection) throws IOException {
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(connection.getInputStream(), StandardCharsets.UTF_8))) {
            for (String count; (count = lines.readLine()) != null; ) {
                List<String> words = new ArrayList<>();
                while (words.size() < Integer.parseInt(count.substring(1))) {
                    lines.readLine();
                    words.add(lines.readLine());
                }
                send(connection, answer(connection, words.get(0)));
            }
        }
        return null;
    }

    private String answer(Socket connection, String command) throws IOException {
        switch (command) {
            case "HELLO":
                return "%2\r\n$7\r\nversion\r\n$5\r\n7.0.0\r\n$2\r\nid\r\n:1\r\n";
            case "SUBSCRIBE":
                subscriber = connection;
                return ">3\r\n$9\r\nsubscribe\r\n" + CHANNEL + ":1\r\n";
            case "UNSUBSCRIBE":
                return ">3\r\n$11\r\nunsubscribe\r\n" + CHANNEL + ":0\r\n";
            case "PUBLISH":
                send(subscriber, ">3\r\n$7\r\nmessage\r\n" + CHANNEL + "$1\r\nm\r\n");
                return ":1\r\n";
            default:
                return "+OK\r\n";
        }
    }

    private static void send(Socket connection, String text) throws IOException {
        connection.getOutputStream().write(text.getBytes(StandardCharsets.UTF_8));
    }
}
