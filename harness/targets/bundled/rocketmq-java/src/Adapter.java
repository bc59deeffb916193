package lockstride;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Properties;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;

/** Lets Lockstride drive rocketmq-client. It only calls the library: the harness decides how each listener call ends. */
public final class Adapter implements Harness.Handler {
    private static final String[][] LACKS = {
        {"builder", "the Java client takes its options through setters only"},
        {"config", "the Java client takes its options through setters only"},
        {"orderly-reconsume-later", "an orderly listener cannot return RECONSUME_LATER"},
        {"concurrent-suspend", "a concurrent listener cannot suspend its queue"},
        {"consumer-auto-commit", "auto-commit is set on a call's context, not on the consumer"},
        {"delivery-attempt", "messages have no delivery attempt apart from reconsumeTimes"},
        {"orderly-budget", "both kinds of listener share maxReconsumeTimes"},
        {"sharding-key", "the consumer does not order messages by sharding key"},
        {"telemetry", "the client has no telemetry of settle operations"},
    };

    private final Harness harness;
    /** Whether the process has run other consumers, in its warm-up. */
    private final boolean isWarm;
    private Consumer consumer;

    Adapter(Harness harness, boolean isWarm) {
        this.harness = harness;
        this.isWarm = isWarm;
    }

    public static void main(String[] arguments) throws Exception {
        System.setOut(System.err);
        boolean isWarm = List.of(arguments).contains("--warm-up");
        if (isWarm) {
            WarmStart.prepare();
        }
        Harness harness = new Harness(new FileOutputStream(FileDescriptor.out));
        try {
            harness.serve(System.in, new Adapter(harness, isWarm));
        } catch (RuntimeException badLine) {
            badLine.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    @Override
    public JsonElement handle(String method, JsonObject params) throws Exception {
        switch (method) {
            case "hello":
                if (isWarm) {
                    WarmStart.diverge();
                }
                return hello();
            case "produce":
                return produce(params);
            case "start":
                if (consumer != null) {
                    throw new IllegalStateException("one process runs one consumer");
                }
                consumer = new Consumer(harness, params, isWarm);
                return JsonNull.INSTANCE;
            case "stop":
                if (consumer == null) {
                    throw new IllegalStateException("no consumer was started");
                }
                consumer.stop();
                return JsonNull.INSTANCE;
            default:
                throw new IllegalArgumentException("unknown method " + method);
        }
    }

    /** Without an address the library would ask a public host for one. */
    static void connect(ClientConfig client, JsonObject params) {
        String address = params.get("name_server").getAsString();
        if (!address.matches("127(\\.(25[0-5]|2[0-4]\\d|1?\\d?\\d)){3}:\\d{1,5}")) {
            throw new IllegalArgumentException("the name server " + address + " is not a loopback IP:PORT");
        }
        System.setProperty("rocketmq.namesrv.addr", address);
        client.setNamesrvAddr(address);
        client.setClientIP("127.0.0.1");
        client.setInstanceName(params.get("instance").getAsString());
    }

    private static JsonObject hello() throws IOException {
        Properties library = new Properties();
        try (InputStream file = Adapter.class.getResourceAsStream("/META-INF/maven/org.apache.rocketmq/rocketmq-client/pom.properties")) {
            library.load(file);
        }
        JsonObject lacks = new JsonObject();
        for (String[] lack : LACKS) {
            lacks.addProperty(lack[0], lack[1]);
        }
        JsonObject hello = new JsonObject();
        hello.addProperty("protocol", 1);
        hello.addProperty("version", library.getProperty("version"));
        hello.add("lacks", lacks);
        return hello;
    }

    private static JsonObject produce(JsonObject params) throws Exception {
        DefaultMQProducer producer = new DefaultMQProducer(params.get("group").getAsString());
        connect(producer, params);
        producer.start();
        JsonArray ids = new JsonArray();
        try {
            for (int n = 0; n < params.get("count").getAsInt(); n++) {
                byte[] body = ("m" + n).getBytes(StandardCharsets.UTF_8);
                ids.add(producer.send(new Message(params.get("topic").getAsString(), body)).getMsgId());
            }
        } finally {
            producer.shutdown();
        }
        JsonObject produced = new JsonObject();
        produced.add("ids", ids);
        return produced;
    }
}
