package lockstride;

import io.aeron.Aeron;
import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.checksum.Checksums;
import io.aeron.archive.client.AeronArchive;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import java.io.File;
import java.util.concurrent.TimeUnit;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.NoOpLock;
import org.agrona.concurrent.SleepingMillisIdleStrategy;

/** What all programs share. Aeron polls, and each wake-up costs CPU time in the sandbox, so threads sleep long. */
final class Settings {
    static final File HOME = new File(System.getProperty("user.home"));
    static final String DRIVER_FOLDER = new File(HOME, "driver").getPath();
    static final String LOCAL_CHANNEL = "aeron:ipc?term-length=64k";
    static final int TERM_LENGTH = 64 * 1024;

    private static final long NAP_MILLIS = 20;

    private Settings() {}

    static IdleStrategy nap() {
        return new SleepingMillisIdleStrategy(NAP_MILLIS);
    }

    static String udp(String endpoint) {
        return "aeron:udp?term-length=64k|endpoint=" + endpoint;
    }

    static MediaDriver.Context driver() {
        return new MediaDriver.Context()
            .aeronDirectoryName(DRIVER_FOLDER)
            .dirDeleteOnStart(true)
            .threadingMode(ThreadingMode.SHARED)
            .sharedIdleStrategy(nap())
            .termBufferSparseFile(true)
            .publicationTermBufferLength(TERM_LENGTH)
            .ipcTermBufferLength(TERM_LENGTH)
            .timerIntervalNs(TimeUnit.MILLISECONDS.toNanos(200))
            .imageLivenessTimeoutNs(TimeUnit.SECONDS.toNanos(3))
            .publicationLingerTimeoutNs(TimeUnit.SECONDS.toNanos(1))
            .errorHandler(Throwable::printStackTrace);
    }

    static Aeron.Context client() {
        return new Aeron.Context().aeronDirectoryName(DRIVER_FOLDER).awaitingIdleStrategy(nap());
    }

    /** Without checksums, an Archive takes a last frame that ends in zeros for a torn one, and refuses to start. */
    static Archive.Context archive(String folder, String host, int port) {
        return new Archive.Context()
            .aeronDirectoryName(DRIVER_FOLDER)
            .archiveDir(new File(HOME, folder))
            .archiveId(port)
            .controlChannel(udp(host + ":" + port))
            .localControlChannel(LOCAL_CHANNEL)
            .replicationChannel(udp(host + ":0"))
            .archiveClientContext(new AeronArchive.Context().controlResponseChannel(udp(host + ":0")))
            .recordingEventsEnabled(false)
            .recordChecksum(Checksums.crc32())
            .segmentFileLength(2 * TERM_LENGTH)
            .threadingMode(ArchiveThreadingMode.SHARED)
            .idleStrategySupplier(Settings::nap)
            .errorHandler(Throwable::printStackTrace);
    }

    static AeronArchive.Context localArchiveClient() {
        return new AeronArchive.Context()
            .aeronDirectoryName(DRIVER_FOLDER)
            .controlRequestChannel(LOCAL_CHANNEL)
            .controlResponseChannel(LOCAL_CHANNEL)
            .lock(NoOpLock.INSTANCE)
            .idleStrategy(nap());
    }
}
