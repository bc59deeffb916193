package lockstride;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;

/** JSON-RPC 2.0 on stdin and stdout, with at most one question of ours open at a time. */
final class Harness {
    static final Gson JSON = new Gson();

    private static final PrintStream OUTPUT = System.out;
    private static final BlockingQueue<JsonObject> ANSWERS = new LinkedBlockingQueue<>();

    private Harness() {}

    /** Call this first: Aeron prints on stdout, and its threads would outlive a failed {@code main}. */
    static void takeOver() {
        System.setOut(System.err);
        Thread.setDefaultUncaughtExceptionHandler((thread, cause) -> {
            cause.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
    }

    /** Carries out the harness's commands in order, on a thread of its own. Each is answered once it is done. */
    static void serve(Map<String, Consumer<JsonObject>> commands) {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Runnable serving = () -> input.lines().map(line -> JSON.fromJson(line, JsonObject.class)).forEach(message -> {
            if (message.has("method")) {
                commands.get(message.get("method").getAsString()).accept(message.getAsJsonObject("params"));
                write(Map.of("id", message.get("id"), "result", Map.of()));
            } else {
                ANSWERS.add(message.getAsJsonObject("result"));
            }
        });
        new Thread(serving, "harness").start();
    }

    static void tell(String method, Object params) {
        write(Map.of("method", method, "params", params));
    }

    static JsonObject ask(String method) throws InterruptedException {
        write(Map.of("id", 1, "method", method, "params", Map.of()));
        return ANSWERS.take();
    }

    private static void write(Map<String, Object> members) {
        JsonElement message = JSON.toJsonTree(members);
        message.getAsJsonObject().addProperty("jsonrpc", "2.0");
        OUTPUT.println(message);
    }
}
