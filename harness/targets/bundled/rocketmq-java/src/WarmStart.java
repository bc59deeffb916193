package lockstride;

import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import javax.management.JMException;
import javax.management.ObjectName;
import org.apache.rocketmq.common.message.MessageClientIDSetter;

/** What a process needs to be copied after its warm-up, and to behave in each copy as a new one would. */
final class WarmStart {
    private static final int NEEDS_COLD_START = 75;

    private WarmStart() {}

    static void prepare() throws Exception {
        Rehearsal.warmUp();
        diverge();
        stopCompiling();
        System.gc();
    }

    /** Each copy would compile the same methods again, and end before that paid. */
    private static void stopCompiling() throws IOException, JMException {
        Path directives = Files.writeString(Path.of(System.getProperty("user.home"), "directives"), "{match: \"*.*\", Exclude: true}");
        ManagementFactory.getPlatformMBeanServer().invoke(new ObjectName("com.sun.management:type=DiagnosticCommand"),
            "compilerDirectivesAdd", new Object[] {new String[] {directives.toString()}}, new String[] {String[].class.getName()});
        Files.delete(directives);
    }

    /** Keeps copies from drawing the same numbers and message ids. Generators that are made later differ by the clock. */
    static void diverge() throws IOException, ReflectiveOperationException {
        try (DataInputStream random = new DataInputStream(new FileInputStream("/dev/urandom"))) {
            ((Random) shared(Class.forName("java.lang.Math$RandomNumberGeneratorHolder"), "randomNumberGenerator")).setSeed(random.readLong());
            ((AtomicLong) shared(ThreadLocalRandom.class, "seeder")).set(random.readLong());
            // Ids hold the process id, which the library has read for good, and then the time and a counter.
            ((AtomicInteger) shared(MessageClientIDSetter.class, "COUNTER")).set(random.readUnsignedShort());
        }
    }

    /** Has the harness make the run again with a cold process. */
    static void giveUp() {
        Runtime.getRuntime().halt(NEEDS_COLD_START);
    }

    private static Object shared(Class<?> owner, String name) throws ReflectiveOperationException {
        Field field = owner.getDeclaredField(name);
        field.setAccessible(true);
        return field.get(null);
    }
}
