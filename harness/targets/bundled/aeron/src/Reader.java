package lockstride;

import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.gson.JsonObject;
import io.aeron.Aeron;
import io.aeron.Image;
import io.aeron.Subscription;
import io.aeron.archive.client.AeronArchive;
import io.aeron.driver.MediaDriver;
import io.aeron.exceptions.AeronException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.agrona.concurrent.IdleStrategy;

/** Replays one node's journal to the consumer. Arguments: its own host, and the Archives' control endpoints. */
public final class Reader {
    private static final int REPLAY_STREAM = 9101;
    private static final long PATIENCE_SECONDS = 2;
    private static final long PAUSE_MILLIS = 500;

    private record Recording(long id, long start, long stop) {}

    private final IdleStrategy nap = Settings.nap();
    private final Aeron aeron = Aeron.connect(Settings.client());
    private final String ownChannel;
    private volatile boolean connected;

    private Reader(String host) {
        ownChannel = Settings.udp(host + ":0");
    }

    public static void main(String[] arguments) throws InterruptedException {
        Harness.takeOver();
        MediaDriver.launch(Settings.driver());
        Reader reader = new Reader(arguments[0]);
        Harness.serve(Map.of("disconnect", none -> reader.connected = false));
        String[] sources = arguments[1].split(",");
        for (int epoch = 0; reader.runEpoch(sources[epoch % sources.length]); epoch++) {
            Thread.sleep(PAUSE_MILLIS);
        }
    }

    /** Returns false once the reader has halted. */
    private boolean runEpoch(String source) throws InterruptedException {
        connected = true;
        JsonObject position = Harness.ask("position");
        Forwarder forwarder =
            new Forwarder(new Filter(position.get("watermark").getAsLong(), position.get("lastTradeId").getAsLong()));
        AeronArchive.Context context = new AeronArchive.Context()
            .aeron(aeron)
            .controlRequestChannel(Settings.udp(source))
            .controlRequestStreamId(Journal.CONTROL_STREAM)
            .controlResponseChannel(ownChannel)
            .messageTimeoutNs(SECONDS.toNanos(PATIENCE_SECONDS))
            .idleStrategy(nap);
        try (AeronArchive archive = AeronArchive.connect(context)) {
            for (Recording recording : recordings(archive)) {
                if (recording.start() != recording.stop() && !replay(archive, recording, forwarder)) {
                    break;
                }
            }
        } catch (AeronException sourceFailed) {
            System.err.println(source + ": " + sourceFailed);
        }
        return !forwarder.isHalted();
    }

    private static List<Recording> recordings(AeronArchive archive) {
        List<Recording> found = new ArrayList<>();
        archive.listRecordingsForUri(0, Integer.MAX_VALUE, "aeron:ipc", Journal.STREAM,
            (control, correlation, id, began, ended, start, stop, term, segment, termLength, mtu, session, stream,
                stripped, channel, identity) -> found.add(new Recording(id, start, stop)));
        return found;
    }

    /** Follows an active recording until it stops or its node dies. Returns whether a stopped one was read whole. */
    private boolean replay(AeronArchive archive, Recording recording, Forwarder forwarder) {
        try (Subscription replay = aeron.addSubscription(ownChannel, REPLAY_STREAM)) {
            while (replay.resolvedEndpoint() == null) {
                nap.idle();
            }
            String channel = Settings.udp(replay.resolvedEndpoint());
            int session = (int) archive.startReplay(recording.id(), recording.start(), -1, channel, REPLAY_STREAM);
            long deadline = System.nanoTime() + SECONDS.toNanos(PATIENCE_SECONDS);
            Image image;
            while ((image = replay.imageBySessionId(session)) == null) {
                if (System.nanoTime() > deadline) {
                    return false;
                }
                nap.idle();
            }
            while (connected && !forwarder.isHalted() && image.position() != recording.stop()) {
                if (image.isClosed() || image.isEndOfStream()) {
                    return false;
                }
                nap.idle(image.poll(forwarder, 64));
            }
            return connected && !forwarder.isHalted();
        }
    }
}
