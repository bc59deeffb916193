package lockstride;

import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.jwcarman.substrate.core.atom.AtomSpi;
import org.jwcarman.substrate.core.journal.JournalSpi;
import org.jwcarman.substrate.core.mailbox.MailboxSpi;
import org.jwcarman.substrate.core.notifier.NotifierSpi;

/** A transport and three stores. Names and sizes are substrate's defaults; limits on time are beyond any run. */
interface Backend {
    String ATOMS = "substrate:atom:";
    String JOURNALS = "substrate:journal:";
    String MAILBOXES = "substrate:mailbox:";
    long MOST_ENTRIES = 100_000;
    Duration FOR_EVER = Duration.ofDays(400);

    /** {@code keepsEmptyJournals} is false where creating a journal stores nothing. */
    record Parts(
        NotifierSpi transport, AtomSpi atoms, JournalSpi journals, MailboxSpi mailboxes, boolean keepsEmptyJournals) {}

    /** Returns once the transport listens. */
    Parts connect(String node, String url) throws Exception;

    /** As a plain client of the server. */
    default void publish(String url, byte[] bytes) throws Exception {
        throw new UnsupportedOperationException("there is no server");
    }

    default void overhear(String url, Consumer<byte[]> listener) throws Exception {
        throw new UnsupportedOperationException("there is no server");
    }

    /** Calls the only constructor, and leaves out the arguments that this version of it does not take. */
    static <T> T construct(Class<T> type, Object... offered) throws ReflectiveOperationException {
        Constructor<?> constructor = type.getConstructors()[0];
        Iterator<Object> rest = Arrays.asList(offered).iterator();
        List<Object> arguments = new ArrayList<>();
        for (Class<?> parameter : MethodType.methodType(void.class, constructor.getParameterTypes()).wrap().parameterList()) {
            Object argument = rest.next();
            arguments.add(parameter.isInstance(argument) ? argument : rest.next());
        }
        return type.cast(constructor.newInstance(arguments.toArray()));
    }
}
