package lockstride;

import io.nats.client.Connection;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;
import org.jwcarman.substrate.nats.atom.NatsAtomSpi;
import org.jwcarman.substrate.nats.journal.NatsJournalSpi;
import org.jwcarman.substrate.nats.mailbox.NatsMailboxSpi;
import org.jwcarman.substrate.nats.notifier.NatsNotifierSpi;

final class NatsBackend implements Backend {
    private static final String SUBJECT = "substrate.notifications";
    private static final Duration FLUSH = Duration.ofSeconds(5);

    /** By default the client gives up after 60 attempts, and dials the other members at their own addresses. */
    private static Connection dial(String url) throws IOException, InterruptedException {
        String server = Harness.loopback(url).toString();
        return Nats.connect(Options.builder().server(server).maxReconnects(-1).ignoreDiscoveredServers().build());
    }

    @Override
    public Parts connect(String node, String url) throws Exception {
        Connection connection = dial(url);
        var transport = new NatsNotifierSpi(connection, SUBJECT);
        transport.start();
        connection.flush(FLUSH);
        var atoms = new NatsAtomSpi(connection, ATOMS, "substrate-atoms", FOR_EVER);
        var journals = Backend.construct(
            NatsJournalSpi.class, connection, JOURNALS, "substrate-journal", FOR_EVER, MOST_ENTRIES, Duration.ofMillis(50), 100);
        return new Parts(transport, atoms, journals, new NatsMailboxSpi(connection, MAILBOXES, "substrate-mailbox", FOR_EVER), false);
    }

    @Override
    public void publish(String url, byte[] bytes) throws Exception {
        Connection connection = dial(url);
        try {
            connection.publish(SUBJECT, bytes);
            connection.flush(FLUSH);
        } finally {
            connection.close();
        }
    }

    @Override
    public void overhear(String url, Consumer<byte[]> listener) throws Exception {
        Connection connection = dial(url);
        connection.createDispatcher(message -> listener.accept(message.getData())).subscribe(SUBJECT);
        connection.flush(FLUSH);
    }
}
