package lockstride;

import com.google.gson.JsonObject;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import org.jwcarman.substrate.journal.JournalCompletedException;
import org.jwcarman.substrate.mailbox.MailboxFullException;

/** Lets Lockstride drive substrate's own classes, wired by hand as its Spring configuration would wire them. */
public final class Adapter extends Harness {
    private final Map<String, Node> nodes = new ConcurrentHashMap<>();
    private Backend backend;
    private String plainUrl;

    public static void main(String[] arguments) {
        new Adapter().serve(Executors.newVirtualThreadPerTaskExecutor());
    }

    @Override
    JsonObject lacks() {
        return object();
    }

    @Override
    void open(JsonObject params) throws Exception {
        plainUrl = text(params, "plain_url");
        backend = switch (text(params, "backend")) {
            case "simulated" -> new SimulatedBackend();
            case "redis" -> new RedisBackend();
            case "postgresql" -> new PostgresBackend();
            case "nats" -> new NatsBackend();
            default -> throw new IllegalArgumentException("unknown backend");
        };
        for (var node : params.getAsJsonObject("nodes").entrySet()) {
            Backend.Parts parts = backend.connect(node.getKey(), node.getValue().getAsString());
            nodes.put(node.getKey(), new Node(new Taps(this, node.getKey()), parts, number(params, "queue")));
        }
    }

    @Override
    void call(JsonObject call, JsonObject returned) throws Exception {
        switch (text(call, "do")) {
            case "publish" -> backend.publish(plainUrl, Taps.bytes(text(call, "payload")));
            case "overhear" -> {
                Taps taps = new Taps(this, text(call, "node"));
                backend.overhear(plainUrl, bytes -> taps.tell("overheard", "payload", Taps.letters(bytes)));
            }
            default -> nodes.get(text(call, "node")).call(call, returned);
        }
    }

    @Override
    void deliver(JsonObject params) {
        ((SimulatedBackend) backend).deliver(text(params, "node"), Taps.bytes(text(params, "payload")));
    }

    @Override
    String describe(Exception failure) {
        return switch (failure) {
            case MailboxFullException _ -> "full";
            case JournalCompletedException _ -> "completed";
            default -> super.describe(failure);
        };
    }
}
