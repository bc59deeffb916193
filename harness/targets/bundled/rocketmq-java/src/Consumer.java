package lockstride;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyContext;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** A running push consumer whose listener asks the harness what to do. */
final class Consumer {
    /** The library reads these properties once, when it loads its classes. */
    private static final String[][] TIMERS_READ_ONCE = {
        {"client-lease", "rocketmq.client.rebalance.lockMaxLiveTime"},
        {"renewal", "rocketmq.client.rebalance.lockInterval"},
        {"forced-unlock", "rocketmq.client.unlockDelayTimeMills"},
        {"rebalance", "rocketmq.client.rebalance.waitInterval"},
    };

    private final Harness harness;
    private final DefaultMQPushConsumer library;

    Consumer(Harness harness, JsonObject start, boolean isWarm) throws MQClientException {
        this.harness = harness;
        if (start.get("way") instanceof JsonPrimitive way && !way.getAsString().equals("setter")) {
            throw new IllegalArgumentException("options cannot be set by " + way);
        }
        for (String option : List.of("orderly_budget", "auto_commit")) {
            if (start.get(option) instanceof JsonPrimitive) {
                throw new IllegalArgumentException("the library has no option " + option);
            }
        }
        JsonObject timers = start.get("timers_ms") instanceof JsonObject given ? given : new JsonObject();
        for (String[] timer : TIMERS_READ_ONCE) {
            if (timers.get(timer[0]) instanceof JsonPrimitive period) {
                if (isWarm) {
                    WarmStart.giveUp();
                }
                System.setProperty(timer[1], period.getAsString());
            }
        }

        library = new DefaultMQPushConsumer(start.get("group").getAsString());
        Adapter.connect(library, start);
        configure(start, timers);
        library.subscribe(start.get("topic").getAsString(), start.get("expression").getAsString());
        if (start.get("listener").getAsString().equals("orderly")) {
            library.registerMessageListener((MessageListenerOrderly) this::consumeOrderly);
        } else {
            library.registerMessageListener((MessageListenerConcurrently) this::consumeConcurrently);
        }
        library.start();
    }

    void stop() {
        library.shutdown();
    }

    private void configure(JsonObject start, JsonObject timers) {
        if (start.get("from") instanceof JsonPrimitive from) {
            boolean first = from.getAsString().equals("first");
            library.setConsumeFromWhere(first ? ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET : ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET);
        }
        if (start.get("budget") instanceof JsonPrimitive budget) {
            library.setMaxReconsumeTimes(budget.getAsInt());
        }
        if (start.get("suspend_ms") instanceof JsonPrimitive time) {
            library.setSuspendCurrentQueueTimeMillis(time.getAsLong());
        }
        if (start.get("batch") instanceof JsonPrimitive size) {
            library.setConsumeMessageBatchMaxSize(size.getAsInt());
        }
        if (start.get("await_termination_ms") instanceof JsonPrimitive time) {
            library.setAwaitTerminationMillisWhenShutdown(time.getAsLong());
        }
        if (timers.get("route-poll") instanceof JsonPrimitive period) {
            library.setPollNameServerInterval(period.getAsInt());
        }
        if (timers.get("heartbeat") instanceof JsonPrimitive period) {
            library.setHeartbeatBrokerInterval(period.getAsInt());
        }
        if (timers.get("commit") instanceof JsonPrimitive period) {
            library.setPersistConsumerOffsetInterval(period.getAsInt());
        }
    }

    @SuppressWarnings("deprecation") // COMMIT and ROLLBACK are deprecated, but users can still return them.
    private ConsumeOrderlyStatus consumeOrderly(List<MessageExt> messages, ConsumeOrderlyContext context) {
        JsonObject reply = ask(messages, context.getMessageQueue());
        if (reply.get("suspend_ms") instanceof JsonPrimitive time) {
            context.setSuspendCurrentQueueTimeMillis(time.getAsLong());
        }
        if (reply.get("auto_commit") instanceof JsonPrimitive on) {
            context.setAutoCommit(on.getAsBoolean());
        }
        String outcome = reply.get("outcome").getAsString();
        return switch (outcome) {
            case "success" -> ConsumeOrderlyStatus.SUCCESS;
            case "suspend" -> ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT;
            case "commit" -> ConsumeOrderlyStatus.COMMIT;
            case "rollback" -> ConsumeOrderlyStatus.ROLLBACK;
            default -> withoutStatus(outcome);
        };
    }

    private ConsumeConcurrentlyStatus consumeConcurrently(List<MessageExt> messages, ConsumeConcurrentlyContext context) {
        JsonObject reply = ask(messages, context.getMessageQueue());
        if (reply.get("delay_level") instanceof JsonPrimitive level) {
            context.setDelayLevelWhenNextConsume(level.getAsInt());
        }
        if (reply.get("ack_index") instanceof JsonPrimitive index) {
            context.setAckIndex(index.getAsInt());
        }
        String outcome = reply.get("outcome").getAsString();
        return switch (outcome) {
            case "success" -> ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            case "reconsume-later" -> ConsumeConcurrentlyStatus.RECONSUME_LATER;
            default -> withoutStatus(outcome);
        };
    }

    private static <Status> Status withoutStatus(String outcome) {
        switch (outcome) {
            case "null":
                return null;
            case "error":
                throw new IllegalStateException("the scenario fails this call");
            case "panic":
                throw new Error("the scenario fails this call");
            default:
                // An exception would pass for a failed call.
                System.err.println("this listener cannot end with " + outcome);
                Runtime.getRuntime().halt(1);
                return null;
        }
    }

    private JsonObject ask(List<MessageExt> messages, MessageQueue queue) {
        JsonArray deliveries = new JsonArray();
        for (MessageExt message : messages) {
            deliveries.add(describe(message, queue));
        }
        JsonObject params = new JsonObject();
        params.add("messages", deliveries);
        JsonObject reply = await(harness.request("consume", params), messages.get(0));
        if (reply.get("counter") instanceof JsonPrimitive counter) {
            for (MessageExt message : messages) {
                message.setReconsumeTimes(counter.getAsInt());
            }
        }
        return reply;
    }

    /** Acts like a listener that is busy and never looks at its interrupt flag. */
    private JsonObject await(CompletableFuture<JsonObject> reply, MessageExt first) {
        try {
            return reply.get();
        } catch (InterruptedException interrupt) {
            JsonObject params = new JsonObject();
            params.addProperty("id", first.getMsgId());
            harness.announce("interrupted", params);
            JsonObject late = reply.join();
            Thread.currentThread().interrupt();
            return late;
        } catch (ExecutionException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private static JsonObject describe(MessageExt message, MessageQueue queue) {
        JsonObject properties = new JsonObject();
        for (Map.Entry<String, String> property : new TreeMap<>(message.getProperties()).entrySet()) {
            properties.addProperty(property.getKey(), property.getValue());
        }
        JsonObject delivery = new JsonObject();
        delivery.addProperty("topic", message.getTopic());
        delivery.addProperty("queue_topic", queue.getTopic());
        delivery.addProperty("broker", queue.getBrokerName());
        delivery.addProperty("queue_id", queue.getQueueId());
        delivery.addProperty("offset", message.getQueueOffset());
        delivery.addProperty("id", message.getMsgId());
        delivery.addProperty("counter", message.getReconsumeTimes());
        delivery.addProperty("body", Base64.getEncoder().encodeToString(Objects.requireNonNullElse(message.getBody(), new byte[0])));
        delivery.addProperty("flag", message.getFlag());
        delivery.addProperty("tags", Objects.requireNonNullElse(message.getTags(), ""));
        delivery.addProperty("keys", Objects.requireNonNullElse(message.getKeys(), ""));
        delivery.add("properties", properties);
        return delivery;
    }
}
