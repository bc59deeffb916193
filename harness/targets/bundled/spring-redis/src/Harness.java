package lockstride;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;

/** The notifier-routing protocol: JSON-RPC 2.0, one object on each line. */
abstract class Harness {
    private final OutputStream output = new FileOutputStream(FileDescriptor.out);
    private final AtomicLong lastId = new AtomicLong();
    private final Map<Long, CompletableFuture<JsonObject>> waiting = new ConcurrentHashMap<>();

    /** What the library lacks, each with the reason. */
    abstract JsonObject lacks();

    abstract void open(JsonObject params) throws Exception;

    /** Makes the call, and adds what it gives to {@code returned}. */
    abstract void call(JsonObject call, JsonObject returned) throws Exception;

    /** It runs on the thread that reads, so it must not wait. */
    void deliver(JsonObject params) {
        throw new UnsupportedOperationException("there is no simulated transport");
    }

    String describe(Exception failure) {
        return failure.getClass().getSimpleName();
    }

    /** Reads until the input ends, and then ends the process. */
    final void serve(Executor calls) {
        System.setOut(System.err);
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            for (String line; (line = lines.readLine()) != null; ) {
                JsonObject message = JsonParser.parseString(line).getAsJsonObject();
                if (!message.has("method")) {
                    waiting.remove(message.get("id").getAsLong()).complete(message.getAsJsonObject("result"));
                } else if (message.has("id")) {
                    calls.execute(() -> answer(message));
                } else {
                    deliver(message.getAsJsonObject("params"));
                }
            }
        } catch (IOException | RuntimeException badLine) {
            badLine.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    private void answer(JsonObject request) {
        JsonObject params = request.getAsJsonObject("params");
        try {
            JsonObject result = switch (text(request, "method")) {
                case "hello" -> object("protocol", 1, "lacks", lacks());
                case "call" -> perform(params);
                case "open" -> {
                    open(params);
                    yield null;
                }
                default -> throw new IllegalArgumentException("unknown method");
            };
            write(object("id", request.get("id"), "result", result));
        } catch (Exception | LinkageError cause) {
            cause.printStackTrace();
            write(object("id", request.get("id"), "error", object("code", -32000, "message", cause.toString())));
        }
    }

    private JsonObject perform(JsonObject call) {
        JsonObject returned = object("node", call.get("node"), "is", "returned", "call", call.get("call"));
        try {
            call(call, returned);
        } catch (Exception failure) {
            System.err.println("call " + call.get("call") + ": " + failure);
            returned.addProperty("error", describe(failure));
        }
        return returned;
    }

    final void report(JsonObject report) {
        write(object("method", "report", "params", report));
    }

    /** Is the body of a handler or a callback: the harness says how long it lasts and what it does. */
    final void ask(JsonObject report) {
        long id = lastId.incrementAndGet();
        CompletableFuture<JsonObject> answer = new CompletableFuture<>();
        waiting.put(id, answer);
        write(object("id", id, "method", "ask", "params", report));
        JsonObject reply = answer.join();
        if (reply.has("call")) {
            report(perform(reply.getAsJsonObject("call")));
        }
        if (reply.get("throws").getAsBoolean()) {
            throw new IllegalStateException("the scenario makes this throw");
        }
    }

    private synchronized void write(JsonObject message) {
        message.addProperty("jsonrpc", "2.0");
        try {
            output.write((message + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException harnessIsGone) {
            Runtime.getRuntime().halt(1);
        }
    }

    /** From names and values in turn. */
    static JsonObject object(Object... members) {
        JsonObject object = new JsonObject();
        for (int place = 0; place < members.length; place += 2) {
            object.add((String) members[place], element(members[place + 1]));
        }
        return object;
    }

    private static JsonElement element(Object value) {
        if (value instanceof Number number) {
            return new JsonPrimitive(number);
        } else if (value instanceof Boolean flag) {
            return new JsonPrimitive(flag);
        }
        return value instanceof String text ? new JsonPrimitive(text) : (JsonElement) value;
    }

    static String text(JsonObject object, String name) {
        return object.get(name).getAsString();
    }

    static int number(JsonObject object, String name) {
        return object.get(name).getAsInt();
    }

    static URI loopback(String url) {
        URI server = URI.create(url);
        if (server.getHost() == null || !server.getHost().matches("127(\\.\\d{1,3}){3}") || server.getPort() < 0) {
            throw new IllegalArgumentException("the server is not at a loopback IP:PORT");
        }
        return server;
    }
}
