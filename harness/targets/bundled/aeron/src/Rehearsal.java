package lockstride;

import io.aeron.Aeron;
import io.aeron.archive.Archive;
import io.aeron.driver.MediaDriver;
import java.io.IOException;
import java.util.Map;
import java.util.jar.JarFile;

/** Run once by the build, to list the classes that the JVM should archive. It opens no socket. */
public final class Rehearsal {
    private Rehearsal() {}

    public static void main(String[] jars) throws IOException {
        try (MediaDriver driver = MediaDriver.launch(Settings.driver().dirDeleteOnShutdown(true));
            Archive archive = Archive.launch(Settings.archive("rehearsal", "127.0.0.1", 1).controlChannelEnabled(false));
            Aeron aeron = Aeron.connect(Settings.client())) {
            Harness.JSON.toJson(Map.of(driver.aeronDirectoryName(), archive.context().archiveId(), "", aeron.clientId()));
            new Command(0, "", 0, 0, 0, 0, false, 0, 0).bytes();
        }
        for (String path : jars) {
            try (JarFile jar = new JarFile(path)) {
                jar.stream().map(entry -> entry.getName()).filter(name -> name.endsWith(".class")).forEach(Rehearsal::load);
            }
        }
    }

    private static void load(String file) {
        try {
            Class.forName(file.replace(".class", "").replace('/', '.'), false, Rehearsal.class.getClassLoader());
        } catch (ClassNotFoundException | LinkageError needsAnotherLibrary) {
            // Aeron's samples do, and no program of ours uses them.
        }
    }
}
