package lockstride;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.aeron.Aeron;
import io.aeron.Publication;
import io.aeron.cluster.client.AeronCluster;
import io.aeron.driver.MediaDriver;
import io.aeron.exceptions.AeronException;
import java.util.Map;
import java.util.Queue;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.UnsafeBuffer;

/** The cluster's client. Arguments: its own host, and the hosts of the members. No command is sent twice. */
public final class Load {
    private static final long KEEP_ALIVE_MILLIS = 1000;
    private static final Queue<Command> WAITING = new ConcurrentLinkedQueue<>();

    private Load() {}

    public static void main(String[] arguments) {
        Harness.takeOver();
        Harness.serve(Map.of("submit", command -> WAITING.add(Harness.JSON.fromJson(command, Command.class))));
        StringJoiner members = new StringJoiner(",");
        String[] hosts = arguments[1].split(",");
        for (int member = 0; member < hosts.length; member++) {
            members.add(member + "=" + hosts[member] + ":" + Node.INGRESS_PORT);
        }
        MediaDriver.launch(Settings.driver());
        Aeron aeron = Aeron.connect(Settings.client());
        while (true) {
            AeronCluster.Context context = new AeronCluster.Context()
                .aeron(aeron)
                .ingressChannel("aeron:udp?term-length=64k")
                .ingressEndpoints(members.toString())
                .egressChannel(Settings.udp(arguments[0] + ":0"))
                .messageTimeoutNs(SECONDS.toNanos(4))
                .idleStrategy(Settings.nap())
                .egressListener((session, time, buffer, offset, length, header) ->
                    Harness.tell("acknowledged", Map.of("id", buffer.getLong(offset))));
            try (AeronCluster cluster = AeronCluster.connect(context)) {
                Harness.tell("ready", Map.of());
                submitAll(cluster);
            } catch (AeronException sessionLost) {
                System.err.println(sessionLost);
            }
        }
    }

    /** Returns when the session is over. Polling is how the client learns of a new leader. */
    private static void submitAll(AeronCluster cluster) {
        IdleStrategy nap = Settings.nap();
        long lastHeard = System.currentTimeMillis();
        for (long nextKeepAlive = 0; !cluster.isClosed(); ) {
            int work = cluster.pollEgress();
            long now = System.currentTimeMillis();
            if (now >= nextKeepAlive && !cluster.isClosed()) {
                nextKeepAlive = now + KEEP_ALIVE_MILLIS;
                lastHeard = cluster.sendKeepAlive() ? now : lastHeard;
            }
            if (now - lastHeard > 10 * KEEP_ALIVE_MILLIS) {
                return;
            }
            Command next = WAITING.peek();
            if (next != null && !cluster.isClosed()) {
                UnsafeBuffer message = new UnsafeBuffer(next.bytes());
                if (cluster.offer(message, 0, message.capacity()) > Publication.NOT_CONNECTED) {
                    WAITING.remove();
                    work++;
                }
            }
            nap.idle(work);
        }
    }
}
