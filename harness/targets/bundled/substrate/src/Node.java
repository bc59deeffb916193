package lockstride;

import static lockstride.Backend.FOR_EVER;
import static lockstride.Harness.number;
import static lockstride.Harness.text;

import com.google.gson.JsonObject;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jwcarman.codec.jackson.JacksonCodecFactory;
import org.jwcarman.substrate.Subscription;
import org.jwcarman.substrate.atom.Atom;
import org.jwcarman.substrate.core.atom.AtomSpi;
import org.jwcarman.substrate.core.atom.DefaultAtomFactory;
import org.jwcarman.substrate.core.journal.DefaultJournalFactory;
import org.jwcarman.substrate.core.journal.JournalLimits;
import org.jwcarman.substrate.core.journal.JournalSpi;
import org.jwcarman.substrate.core.lifecycle.ShutdownCoordinator;
import org.jwcarman.substrate.core.mailbox.DefaultMailboxFactory;
import org.jwcarman.substrate.core.mailbox.MailboxSpi;
import org.jwcarman.substrate.core.notifier.DefaultNotifier;
import org.jwcarman.substrate.core.notifier.Notification;
import org.jwcarman.substrate.core.notifier.Notifier;
import org.jwcarman.substrate.core.notifier.NotifierSubscription;
import org.jwcarman.substrate.journal.Journal;
import org.jwcarman.substrate.mailbox.Mailbox;
import tools.jackson.databind.json.JsonMapper;

/** One router, one shutdown coordinator, and a factory for each kind of primitive. */
final class Node {
    private static final JacksonCodecFactory CODECS = new JacksonCodecFactory(JsonMapper.builder().build());

    private final Taps taps;
    private final Notifier router;
    private final ShutdownCoordinator coordinator = new ShutdownCoordinator();
    private final DefaultAtomFactory atoms;
    private final DefaultJournalFactory journals;
    private final DefaultMailboxFactory mailboxes;
    private final boolean keepsEmptyJournals;
    private final Subscribers subscribers;
    private final Map<Integer, Consumer<Notification>> handlers = new ConcurrentHashMap<>();
    private final Map<Integer, NotifierSubscription> registrations = new ConcurrentHashMap<>();
    private final Map<JsonObject, Object> handles = new ConcurrentHashMap<>();

    Node(Taps taps, Backend.Parts parts, int queue) throws ReflectiveOperationException {
        this.taps = taps;
        router = new DefaultNotifier(taps.around(parts.transport()), CODECS);
        Notifier tapped = taps.around(router);
        Object plain = identityTransformer();
        var limits = new JournalLimits(queue, FOR_EVER, FOR_EVER, FOR_EVER);
        var atomStore = taps.aroundStore(AtomSpi.class, parts.atoms());
        var journalStore = taps.aroundStore(JournalSpi.class, parts.journals());
        var mailboxStore = taps.aroundStore(MailboxSpi.class, parts.mailboxes());
        atoms = Backend.construct(DefaultAtomFactory.class, atomStore, CODECS, plain, tapped, FOR_EVER, coordinator);
        journals = Backend.construct(DefaultJournalFactory.class, journalStore, CODECS, plain, tapped, limits, coordinator);
        mailboxes = Backend.construct(DefaultMailboxFactory.class, mailboxStore, CODECS, plain, tapped, FOR_EVER, coordinator);
        keepsEmptyJournals = parts.keepsEmptyJournals();
        subscribers = new Subscribers(taps);
    }

    /** Transformers came with 0.4.0. */
    private static Object identityTransformer() throws ReflectiveOperationException {
        try {
            return Class.forName("org.jwcarman.substrate.core.transform.PayloadTransformer").getField("IDENTITY").get(null);
        } catch (ClassNotFoundException olderVersion) {
            return null;
        }
    }

    void call(JsonObject call, JsonObject returned) {
        JsonObject primitive = call.getAsJsonObject("primitive");
        Object handle = primitive == null ? null : handles.computeIfAbsent(primitive, this::connect);
        Taps.CALL.set(number(call, "call"));
        try {
            switch (text(call, "do")) {
                case "listen" -> registrations.put(number(call, "registration"), listen(call));
                case "unlisten" -> registrations.get(number(call, "registration")).cancel();
                case "notify" -> notify(call.getAsJsonObject("route"), text(call, "signal"));
                case "write" -> write(handle, call);
                case "obstruct" -> coordinator.register(obstacle(number(call, "call"), call.get("throws").getAsBoolean()));
                case "stop", "start" -> stopOrStart(call, returned);
                case "sabotage" -> {
                    if (call.get("on").getAsBoolean()) {
                        taps.sabotaged.add(text(call, "part"));
                    } else {
                        taps.sabotaged.remove(text(call, "part"));
                    }
                }
                default -> subscribers.call(handle, call, returned);
            }
        } finally {
            Taps.CALL.remove();
        }
    }

    private NotifierSubscription listen(JsonObject call) {
        Consumer<Notification> handler = handlers.computeIfAbsent(number(call, "handler"), id -> heard -> {
            String signal = heard.getClass().getSimpleName().toLowerCase(Locale.ROOT);
            taps.ask("handled", "handler", id, "key", heard.key(), "signal", signal);
        });
        JsonObject route = call.getAsJsonObject("route");
        return switch (text(route, "kind")) {
            case "atom" -> router.subscribeToAtom(text(route, "key"), handler);
            case "journal" -> router.subscribeToJournal(text(route, "key"), handler);
            default -> router.subscribeToMailbox(text(route, "key"), handler);
        };
    }

    private void notify(JsonObject route, String signal) {
        String key = text(route, "key");
        switch (text(route, "kind") + " " + signal) {
            case "atom changed" -> router.notifyAtomChanged(key);
            case "atom deleted" -> router.notifyAtomDeleted(key);
            case "journal changed" -> router.notifyJournalChanged(key);
            case "journal completed" -> router.notifyJournalCompleted(key);
            case "journal deleted" -> router.notifyJournalDeleted(key);
            case "mailbox changed" -> router.notifyMailboxChanged(key);
            case "mailbox deleted" -> router.notifyMailboxDeleted(key);
            default -> throw new IllegalArgumentException("no such notification");
        }
    }

    /** Where an empty journal leaves no trace, a handle from {@code connect} would refuse to use it. */
    private Object connect(JsonObject primitive) {
        String name = text(primitive, "name");
        return switch (text(primitive, "kind")) {
            case "atom" -> atoms.connect(name, Integer.class);
            case "mailbox" -> mailboxes.connect(name, Integer.class);
            default -> keepsEmptyJournals ? journals.connect(name, Integer.class) : journals.create(name, Integer.class, FOR_EVER);
        };
    }

    @SuppressWarnings("unchecked")
    private void write(Object handle, JsonObject call) {
        JsonObject primitive = call.getAsJsonObject("primitive");
        String name = text(primitive, "name");
        int value = number(call, "value");
        Duration ttl = Duration.ofSeconds(number(call, "ttl_seconds"));
        switch (text(call, "change") + " " + text(primitive, "kind")) {
            case "create atom" -> atoms.create(name, Integer.class, value, ttl);
            case "create journal" -> journals.create(name, Integer.class, ttl);
            case "create mailbox" -> mailboxes.create(name, Integer.class, ttl);
            case "put atom" -> ((Atom<Integer>) handle).set(value, ttl);
            case "put journal" -> ((Journal<Integer>) handle).append(value, FOR_EVER);
            case "put mailbox" -> ((Mailbox<Integer>) handle).deliver(value);
            case "complete journal" -> ((Journal<?>) handle).complete(ttl);
            case "delete atom" -> ((Atom<?>) handle).delete();
            case "delete journal" -> ((Journal<?>) handle).delete();
            case "delete mailbox" -> ((Mailbox<?>) handle).delete();
            default -> throw new IllegalArgumentException("no such write");
        }
    }

    private Subscription obstacle(int call, boolean throwing) {
        return new Subscription() {
            @Override
            public boolean isActive() {
                return true;
            }

            @Override
            public void cancel() {
                taps.tell("obstructing", "call", call);
                if (throwing) {
                    throw new IllegalStateException("the scenario makes this throw");
                }
                new CompletableFuture<Void>().join();
            }
        };
    }

    private void stopOrStart(JsonObject call, JsonObject returned) {
        if (text(call, "do").equals("start")) {
            coordinator.start();
        } else if (call.get("background").getAsBoolean()) {
            CompletableFuture<Void> stopped = new CompletableFuture<>();
            coordinator.stop(() -> stopped.complete(null));
            taps.tell("detached", "call", call.get("call"));
            stopped.join();
        } else {
            coordinator.stop();
        }
        returned.addProperty("active", coordinator.isRunning());
        returned.addProperty("phase", coordinator.getPhase());
    }
}
