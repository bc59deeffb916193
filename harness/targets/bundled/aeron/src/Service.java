package lockstride;

import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.cluster.codecs.CloseReason;
import io.aeron.cluster.service.ClientSession;
import io.aeron.cluster.service.Cluster;
import io.aeron.cluster.service.ClusteredService;
import io.aeron.logbuffer.FragmentHandler;
import io.aeron.logbuffer.Header;
import java.nio.ByteBuffer;
import java.util.Map;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.UnsafeBuffer;

/** Runs the engine on the cluster's log, and tells the harness what Aeron hands it. */
final class Service implements ClusteredService {
    private final Journal journal;
    private final Engine engine;
    private Cluster cluster;

    Service(Journal journal) {
        this.journal = journal;
        engine = new Engine(journal);
    }

    @Override
    public void onStart(Cluster started, Image snapshot) {
        cluster = started;
        FragmentHandler restore = (buffer, offset, length, header) -> {
            if (length == Long.BYTES) {
                engine.lastTradeId = buffer.getLong(offset);
            } else {
                Command order = Command.read(buffer, offset, length);
                engine.book.put(order.id(), order);
            }
        };
        while (snapshot != null && !snapshot.isEndOfStream()) {
            cluster.idleStrategy().idle(snapshot.poll(restore, 100));
        }
    }

    @Override
    public void onSessionMessage(ClientSession session, long time, DirectBuffer buffer, int offset, int length, Header header) {
        Command command = Command.read(buffer, offset, length);
        Harness.tell("applied", Map.of("position", header.position(), "timestamp", time, "command", command));
        engine.apply(command, header.position(), time);
        if (session != null) {
            // A lost acknowledgement only leaves the command's outcome unknown to the load.
            session.offer(number(command.id()), 0, Long.BYTES);
        }
    }

    /** What comes before a snapshot is never replayed, so it must be in the recording first. */
    @Override
    public void onTakeSnapshot(ExclusivePublication snapshot) {
        journal.awaitRecorded();
        save(snapshot, number(engine.lastTradeId));
        engine.book.values().forEach(order -> save(snapshot, new UnsafeBuffer(order.bytes())));
        Harness.tell("snapshotted", Map.of("position", cluster.logPosition()));
    }

    private static DirectBuffer number(long value) {
        UnsafeBuffer buffer = new UnsafeBuffer(ByteBuffer.allocate(Long.BYTES));
        buffer.putLong(0, value);
        return buffer;
    }

    private void save(ExclusivePublication snapshot, DirectBuffer message) {
        while (snapshot.offer(message) < 0) {
            cluster.idleStrategy().idle();
        }
    }

    @Override
    public void onRoleChange(Cluster.Role role) {
        if (role == Cluster.Role.LEADER) {
            Harness.tell("leads", Map.of());
        }
    }

    @Override
    public void onSessionOpen(ClientSession session, long time) {}

    @Override
    public void onSessionClose(ClientSession session, long time, CloseReason reason) {}

    @Override
    public void onTimerEvent(long correlationId, long time) {}

    @Override
    public void onTerminate(Cluster ending) {}
}
