package lockstride;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Loads the classes under the given paths, so that the build can archive them. That shortens every start. */
public final class Preload {
    private Preload() {}

    public static void main(String[] prefixes) throws IOException {
        for (String path : System.getProperty("java.class.path").split(File.pathSeparator)) {
            try (JarFile jar = new JarFile(path)) {
                jar.stream()
                    .map(JarEntry::getName)
                    .filter(name -> name.endsWith(".class") && Arrays.stream(prefixes).anyMatch(name::matches))
                    .forEach(Preload::load);
            }
        }
    }

    private static void load(String file) {
        String name = file.substring(0, file.length() - ".class".length()).replace('/', '.');
        try {
            Class.forName(name, false, Preload.class.getClassLoader());
        } catch (ClassNotFoundException | LinkageError needsAnOptionalLibrary) {
            // No run can load it either.
        }
    }
}
