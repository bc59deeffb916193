package lockstride;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.aeron.Aeron;
import io.aeron.cluster.ClusterControl;
import io.aeron.cluster.ClusteredMediaDriver;
import io.aeron.cluster.ConsensusModule;
import io.aeron.cluster.service.ClusteredServiceContainer;
import java.io.File;
import java.util.Map;
import java.util.StringJoiner;
import org.agrona.CloseHelper;

/** One member of the cluster. Arguments: its number, and the hosts of all members. */
public final class Node {
    static final int INGRESS_PORT = 9002;

    private static final int ARCHIVE_PORT = 9001;
    /** In the order of a member's description: ingress, consensus, log, catch-up and archive. */
    private static final int[] PORTS = {INGRESS_PORT, 9003, 9004, 9005, ARCHIVE_PORT};

    private Node() {}

    public static void main(String[] arguments) {
        Harness.takeOver();
        int member = Integer.parseInt(arguments[0]);
        String[] hosts = arguments[1].split(",");
        String host = hosts[member];
        File clusterFolder = new File(Settings.HOME, "cluster");

        ConsensusModule.Context consensus = new ConsensusModule.Context()
            .clusterMemberId(member)
            .clusterMembers(members(hosts))
            .clusterDir(clusterFolder)
            .archiveContext(Settings.localArchiveClient())
            .ingressChannel("aeron:udp?term-length=64k")
            .logChannel("aeron:udp?term-length=256k")
            .replicationChannel(Settings.udp(host + ":0"))
            .leaderHeartbeatIntervalNs(MILLISECONDS.toNanos(200))
            .leaderHeartbeatTimeoutNs(SECONDS.toNanos(2))
            .electionTimeoutNs(SECONDS.toNanos(1))
            .startupCanvassTimeoutNs(SECONDS.toNanos(4))
            .idleStrategySupplier(Settings::nap)
            .errorHandler(Throwable::printStackTrace);
        ClusteredMediaDriver cluster = ClusteredMediaDriver.launch(
            Settings.driver(),
            Settings.archive("log", host, ARCHIVE_PORT).segmentFileLength(4 * Settings.TERM_LENGTH),
            consensus);
        Aeron aeron = Aeron.connect(Settings.client());
        Journal journal = new Journal(aeron, host);
        journal.open();
        ClusteredServiceContainer service = ClusteredServiceContainer.launch(new ClusteredServiceContainer.Context()
            .aeronDirectoryName(Settings.DRIVER_FOLDER)
            .clusterDir(clusterFolder)
            .archiveContext(Settings.localArchiveClient())
            .clusteredService(new Service(journal))
            .idleStrategySupplier(Settings::nap)
            .errorHandler(Throwable::printStackTrace));

        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            journal.stall(false);
            CloseHelper.closeAll(service, journal, aeron, cluster);
        }));
        Harness.tell("ready", Map.of());
        Harness.serve(Map.of(
            "snapshot", none -> ClusterControl.ToggleState.SNAPSHOT.toggle(consensus.controlToggleCounter()),
            "stall", none -> journal.stall(true),
            "resume", none -> journal.stall(false),
            "open", none -> journal.open()));
    }

    private static String members(String[] hosts) {
        StringJoiner members = new StringJoiner("|");
        for (int member = 0; member < hosts.length; member++) {
            StringBuilder description = new StringBuilder().append(member);
            for (int port : PORTS) {
                description.append(',').append(hosts[member]).append(':').append(port);
            }
            members.add(description);
        }
        return members.toString();
    }
}
