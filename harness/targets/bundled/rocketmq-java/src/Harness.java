package lockstride;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

/** The connection to the harness: JSON-RPC 2.0, one object on each line. */
final class Harness {
    interface Handler {
        JsonElement handle(String method, JsonObject params) throws Exception;
    }

    private final OutputStream output;
    private final AtomicLong lastId = new AtomicLong();
    private final Map<Long, CompletableFuture<JsonObject>> waiting = new ConcurrentHashMap<>();

    Harness(OutputStream output) {
        this.output = output;
    }

    /** Reads until the input ends. Commands run in order on another thread, since a shutdown may wait for a reply. */
    void serve(InputStream input, Handler handler) throws IOException {
        ExecutorService commands = Executors.newSingleThreadExecutor();
        BufferedReader lines = new BufferedReader(new InputStreamReader(input, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            JsonObject message = JsonParser.parseString(line).getAsJsonObject();
            if (message.has("method")) {
                commands.execute(() -> answer(message, handler));
            } else {
                waiting.remove(message.get("id").getAsLong()).complete(message.getAsJsonObject("result"));
            }
        }
        commands.shutdown();
    }

    CompletableFuture<JsonObject> request(String method, JsonObject params) {
        long id = lastId.incrementAndGet();
        CompletableFuture<JsonObject> result = new CompletableFuture<>();
        waiting.put(id, result);
        JsonObject message = call(method, params);
        message.addProperty("id", id);
        write(message);
        return result;
    }

    void announce(String method, JsonObject params) {
        write(call(method, params));
    }

    private static JsonObject call(String method, JsonObject params) {
        JsonObject message = new JsonObject();
        message.addProperty("method", method);
        message.add("params", params);
        return message;
    }

    private void answer(JsonObject request, Handler handler) {
        JsonObject response = new JsonObject();
        response.add("id", request.get("id"));
        try {
            JsonObject params = request.get("params") instanceof JsonObject given ? given : new JsonObject();
            response.add("result", handler.handle(request.get("method").getAsString(), params));
        } catch (Exception | LinkageError cause) {
            cause.printStackTrace();
            JsonObject error = new JsonObject();
            error.addProperty("code", -32000);
            error.addProperty("message", cause.toString());
            response.add("error", error);
        }
        write(response);
    }

    private synchronized void write(JsonObject message) {
        message.addProperty("jsonrpc", "2.0");
        try {
            output.write((message + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException harnessIsGone) {
            Runtime.getRuntime().halt(1);
        }
    }
}
