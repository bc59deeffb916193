package lockstride;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import org.jwcarman.substrate.core.memory.atom.InMemoryAtomSpi;
import org.jwcarman.substrate.core.memory.journal.InMemoryJournalSpi;
import org.jwcarman.substrate.core.memory.mailbox.InMemoryMailboxSpi;
import org.jwcarman.substrate.core.notifier.NotifierSpi;
import org.jwcarman.substrate.core.notifier.NotifierSubscription;

/** substrate's stores in memory, shared by all nodes, with the harness as the transport. */
final class SimulatedBackend implements Backend {
    private static final class Transport implements NotifierSpi {
        final List<Consumer<byte[]>> routers = new CopyOnWriteArrayList<>();
        final Executor deliveryThread = Executors.newSingleThreadExecutor(Thread.ofVirtual().factory());

        @Override
        public void notify(byte[] payload) {
            // The tap has already told the harness.
        }

        @Override
        public NotifierSubscription subscribe(Consumer<byte[]> router) {
            routers.add(router);
            return () -> routers.remove(router);
        }
    }

    private final InMemoryAtomSpi atoms = new InMemoryAtomSpi();
    private final InMemoryJournalSpi journals = new InMemoryJournalSpi();
    private final InMemoryMailboxSpi mailboxes = new InMemoryMailboxSpi();
    private final Map<String, Transport> transports = new ConcurrentHashMap<>();

    @Override
    public Parts connect(String node, String url) {
        return new Parts(transports.computeIfAbsent(node, _ -> new Transport()), atoms, journals, mailboxes, true);
    }

    void deliver(String node, byte[] payload) {
        Transport transport = transports.get(node);
        transport.deliveryThread.execute(() -> transport.routers.forEach(router -> router.accept(payload)));
    }
}
