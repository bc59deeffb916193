package lockstride;

import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.springframework.data.redis.connection.MessageListener;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.listener.ChannelTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;

/** Lets Lockstride drive RedisMessageListenerContainer. A key is a channel, and all routing is the container's. */
public final class Adapter extends Harness {
    record Node(LettuceConnectionFactory connections, RedisMessageListenerContainer container) {
        static Node start(String url, Executor calls) {
            LettuceConnectionFactory connections =
                new LettuceConnectionFactory(LettuceConnectionFactory.createRedisConfiguration(loopback(url).toString()));
            connections.afterPropertiesSet();
            RedisMessageListenerContainer container = new RedisMessageListenerContainer();
            container.setConnectionFactory(connections);
            container.setTaskExecutor(calls);
            container.afterPropertiesSet();
            container.start();
            return new Node(connections, container);
        }

        void publish(String channel, String message) {
            try (RedisConnection connection = connections.getConnection()) {
                connection.publish(bytes(channel), bytes(message));
            }
        }
    }

    private final Map<String, Node> nodes = new ConcurrentHashMap<>();
    private final Map<Integer, Runnable> cancels = new ConcurrentHashMap<>();

    public static void main(String[] arguments) throws Exception {
        if (List.of(arguments).contains("--warm-up")) {
            WarmUp.run();
        }
        new Adapter().serve(Executors.newCachedThreadPool());
    }

    @Override
    JsonObject lacks() {
        return object(
            "envelope", "each key is a Redis channel, with no types and no envelope",
            "subscriptions", "it has no atoms, journals or mailboxes",
            "shared-handlers", "a listener and a topic make one registration");
    }

    @Override
    void open(JsonObject params) {
        // By default each call of a listener gets a new thread, and they run in no order.
        params.getAsJsonObject("nodes").asMap()
            .forEach((name, url) -> nodes.put(name, Node.start(url.getAsString(), Executors.newSingleThreadExecutor())));
    }

    @Override
    void call(JsonObject call, JsonObject returned) {
        Node node = nodes.get(text(call, "node"));
        switch (text(call, "do")) {
            case "listen" -> listen(node.container(), call);
            case "unlisten" -> cancels.get(number(call, "registration")).run();
            case "notify" -> node.publish(key(call), text(call, "call"));
            default -> throw new IllegalArgumentException("unknown call");
        }
    }

    private void listen(RedisMessageListenerContainer container, JsonObject call) {
        ChannelTopic topic = new ChannelTopic(key(call));
        MessageListener listener = (message, pattern) -> ask(object(
            "node", call.get("node"),
            "is", "handled",
            "handler", call.get("handler"),
            "key", new String(message.getChannel(), StandardCharsets.UTF_8),
            "message", Integer.valueOf(new String(message.getBody(), StandardCharsets.UTF_8))));
        container.addMessageListener(listener, topic);
        cancels.put(number(call, "registration"), () -> container.removeMessageListener(listener, topic));
    }

    private static String key(JsonObject call) {
        return text(call.getAsJsonObject("route"), "key");
    }

    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }
}
