package lockstride;

import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.archive.Archive;
import io.aeron.archive.client.AeronArchive;
import io.aeron.archive.status.RecordingPos;
import org.agrona.CloseHelper;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.status.CountersReader;

/** A node's journal: an Archive of its own, and the publication that it records. */
final class Journal implements AutoCloseable {
    static final String FOLDER = "journal";
    static final int STREAM = 4001;
    static final int CONTROL_STREAM = 4010;

    private static final int PORT = 9010;
    private static final int LOCAL_CONTROL_STREAM = 4011;

    private final IdleStrategy nap = Settings.nap();
    private final Archive archive;
    private final AeronArchive control;
    private final CountersReader counters;
    private ExclusivePublication publication;
    private int positionCounter;
    private volatile boolean stalled;

    Journal(Aeron aeron, String host) {
        archive = Archive.launch(Settings.archive(FOLDER, host, PORT)
            .controlStreamId(CONTROL_STREAM)
            .localControlStreamId(LOCAL_CONTROL_STREAM)
            .idleStrategySupplier(Stalling::new));
        control = AeronArchive.connect(Settings.localArchiveClient()
            .aeron(aeron)
            .controlRequestStreamId(LOCAL_CONTROL_STREAM)
            .controlResponseStreamId(LOCAL_CONTROL_STREAM + 1));
        counters = aeron.countersReader();
    }

    /** Ends the recording, if there is one, and begins the next. */
    synchronized void open() {
        if (publication != null) {
            awaitRecorded();
            publication.close();
        }
        publication = control.addRecordedExclusivePublication(Settings.LOCAL_CHANNEL, STREAM);
        while ((positionCounter = RecordingPos.findCounterIdBySession(counters, publication.sessionId(), PORT)) < 0) {
            nap.idle();
        }
    }

    /** Blocks for as long as Aeron pushes back. */
    synchronized void append(DirectBuffer message, int length) {
        while (publication.offer(message, 0, length) < 0) {
            nap.idle();
        }
    }

    synchronized void awaitRecorded() {
        while (counters.getCounterValue(positionCounter) < publication.position()) {
            nap.idle();
        }
    }

    /** Holds the Archive's thread, as a slow disk would. */
    void stall(boolean stalled) {
        this.stalled = stalled;
    }

    @Override
    public void close() {
        awaitRecorded();
        CloseHelper.closeAll(control, archive);
    }

    private final class Stalling implements IdleStrategy {
        @Override
        public void idle(int work) {
            if (work == 0 || stalled) {
                idle();
            }
        }

        @Override
        public void idle() {
            do {
                nap.idle();
            } while (stalled);
        }

        @Override
        public void reset() {}
    }
}
