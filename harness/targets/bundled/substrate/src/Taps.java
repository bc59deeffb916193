package lockstride;

import com.google.gson.JsonObject;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jwcarman.substrate.core.notifier.Notifier;
import org.jwcarman.substrate.core.notifier.NotifierSpi;
import org.jwcarman.substrate.core.notifier.NotifierSubscription;

/** Stands between one node's layers, and tells the harness what passes. It changes nothing unless it is sabotaged. */
final class Taps {
    /** The call that this thread is making. A subscription's own threads have none. */
    static final ThreadLocal<Integer> CALL = new ThreadLocal<>();

    private static final Set<String> WRITES = Set.of("create", "set", "append", "complete", "deliver", "delete");
    private static final Set<String> READS = Set.of("read", "get", "readAfter", "readLast", "isComplete");

    final Set<String> sabotaged = ConcurrentHashMap.newKeySet();
    private final Harness harness;
    private final String node;

    Taps(Harness harness, String node) {
        this.harness = harness;
        this.node = node;
    }

    static byte[] bytes(String letters) {
        return letters.getBytes(StandardCharsets.ISO_8859_1);
    }

    static String letters(byte[] bytes) {
        return new String(bytes, StandardCharsets.ISO_8859_1);
    }

    private JsonObject report(String what, Object... members) {
        JsonObject report = Harness.object(members);
        report.addProperty("node", node);
        report.addProperty("is", what);
        return report;
    }

    void tell(String what, Object... members) {
        harness.report(report(what, members));
    }

    void ask(String what, Object... members) {
        harness.ask(report(what, members));
    }

    private void failIfSabotaged(String part) {
        if (sabotaged.contains(part)) {
            throw new IllegalStateException("the scenario makes " + part + " fail");
        }
    }

    NotifierSpi around(NotifierSpi transport) {
        return new NotifierSpi() {
            @Override
            public void notify(byte[] payload) {
                tell("sent", "call", CALL.get() == null ? 0 : CALL.get(), "payload", letters(payload));
                failIfSabotaged("sending");
                transport.notify(payload);
            }

            @Override
            public NotifierSubscription subscribe(Consumer<byte[]> router) {
                tell("attached", "on", true);
                return once(transport.subscribe(payload -> receive(router, payload)), () -> tell("attached", "on", false));
            }
        };
    }

    private void receive(Consumer<byte[]> router, byte[] payload) {
        if (sabotaged.contains("receiving")) {
            return;
        }
        tell("received", "payload", letters(payload));
        try {
            router.accept(payload);
        } catch (RuntimeException thrown) {
            tell("dispatched", "threw", harness.describe(thrown));
            throw thrown;
        }
        tell("dispatched");
    }

    /** The router as subscriptions see it. */
    Notifier around(Notifier router) {
        return proxy(Notifier.class, (_, method, arguments) -> {
            if (!(invoke(router, method, arguments) instanceof NotifierSubscription registration)) {
                return null;
            }
            tell("hooked", "key", arguments[0], "on", true);
            return once(registration, () -> tell("hooked", "key", arguments[0], "on", false));
        });
    }

    /** Passes on every cancel, and tells of the first. */
    private static NotifierSubscription once(NotifierSubscription registration, Runnable tell) {
        AtomicBoolean told = new AtomicBoolean();
        return () -> {
            registration.cancel();
            if (!told.getAndSet(true)) {
                tell.run();
            }
        };
    }

    <S> S aroundStore(Class<S> type, S store) {
        return proxy(type, (_, method, arguments) -> {
            if (CALL.get() == null && READS.contains(method.getName())) {
                return read(store, method, arguments);
            }
            Object result = invoke(store, method, arguments);
            if (CALL.get() != null && WRITES.contains(method.getName()) && !Boolean.FALSE.equals(result)) {
                tell("stored", "call", CALL.get(), "id", result instanceof String entry ? entry : null);
            }
            return result;
        });
    }

    private Object read(Object store, Method method, Object[] arguments) throws Throwable {
        tell("read", "key", arguments[0]);
        try {
            failIfSabotaged("reading");
            return invoke(store, method, arguments);
        } catch (RuntimeException failure) {
            // That is how a store says that the key is gone.
            if (!harness.describe(failure).endsWith("ExpiredException")) {
                tell("read-failed", "key", arguments[0], "error", harness.describe(failure));
            }
            throw failure;
        }
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }

    private static Object invoke(Object target, Method method, Object[] arguments) throws Throwable {
        try {
            return method.invoke(target, arguments);
        } catch (InvocationTargetException wrapped) {
            throw wrapped.getCause();
        }
    }
}
