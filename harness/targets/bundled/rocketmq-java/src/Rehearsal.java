package lockstride;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.channels.Channels;
import java.nio.channels.Pipe;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Runs the adapter against canned answers: at build time, so that the JVM can list the classes to archive, and as the
 * warm-up. It judges nothing: the consumer takes some messages, fails the last, hands it over and stops.
 */
public final class Rehearsal {
    private static final int WARM_UP_MESSAGES = 30;
    /** Only those that the library reads for each consumer. It would keep the others for good. */
    private static final String WARM_UP_TIMERS = "{route-poll:500,heartbeat:500,commit:500}";

    private Rehearsal() {}

    public static void main(String[] arguments) {
        try {
            play("orderly", 1, "{rebalance:200}", 1);
        } catch (Exception cause) {
            // A library that is too broken to rehearse is for the suites to judge. It only starts more slowly.
            cause.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }

    /** It runs on virtual time, and leaves no socket and no consumer behind. */
    static void warmUp() throws Exception {
        for (String listener : List.of("orderly", "concurrent", "orderly")) {
            play(listener, WARM_UP_MESSAGES, WARM_UP_TIMERS, 6);
        }
    }

    private static void play(String listener, int messages, String timers, int lingerSeconds) throws Exception {
        ExecutorService threads = Executors.newCachedThreadPool();
        Pipe in = Pipe.open();
        Pipe out = Pipe.open();
        try (CannedServer server = new CannedServer(threads, messages);
            Pipe.SourceChannel adapterIn = in.source();
            Pipe.SinkChannel adapterOut = out.sink();
            BufferedReader lines = new BufferedReader(new InputStreamReader(Channels.newInputStream(out.source()), StandardCharsets.UTF_8));
            PrintStream commands = new PrintStream(Channels.newOutputStream(in.sink()), true, StandardCharsets.UTF_8)) {
            // At build time there is no guard, and the default is a public host.
            System.getProperties().putIfAbsent("rocketmq.namesrv.domain", server.address());
            Harness harness = new Harness(Channels.newOutputStream(adapterOut));
            threads.submit(() -> {
                harness.serve(Channels.newInputStream(adapterIn), new Adapter(harness, false));
                return null;
            });
            commands.println("{id:hello,method:hello}");
            commands.println("{id:start,method:start,params:{name_server:'" + server.address() + "',group:g,instance:i,topic:T,"
                + "expression:'A||B',listener:" + listener + ",from:first,budget:1,suspend_ms:10,timers_ms:" + timers + "}}");
            Callable<Void> finish = () -> {
                server.handedOver.get();
                TimeUnit.MILLISECONDS.sleep(lingerSeconds * 500L);
                server.dropConnections();
                TimeUnit.MILLISECONDS.sleep(lingerSeconds * 500L);
                commands.println("{id:stop,method:stop}");
                return null;
            };
            threads.submit(finish);
            String failure = listener.equals("orderly") ? "suspend" : "'reconsume-later'";
            threads.submit(() -> answerCalls(lines, commands, messages - 1, failure)).get(2, TimeUnit.MINUTES);
        } finally {
            threads.shutdown();
        }
    }

    private static Void answerCalls(BufferedReader lines, PrintStream commands, int failing, String failure) throws Exception {
        while (true) {
            JsonObject message = JsonParser.parseString(lines.readLine()).getAsJsonObject();
            if (message.has("error")) {
                throw new IllegalStateException(message.toString());
            } else if (message.has("params") && message.has("id")) {
                JsonObject delivery = message.getAsJsonObject("params").getAsJsonArray("messages").get(0).getAsJsonObject();
                String outcome = delivery.get("offset").getAsInt() == failing ? failure : "success";
                commands.println("{id:" + message.get("id") + ",result:{outcome:" + outcome + "}}");
            } else if (message.has("result") && message.get("id").getAsString().equals("stop")) {
                return null;
            }
        }
    }
}
