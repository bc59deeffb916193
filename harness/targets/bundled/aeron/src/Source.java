package lockstride;

import com.google.gson.JsonElement;
import io.aeron.Aeron;
import io.aeron.driver.MediaDriver;
import java.io.IOException;
import java.nio.file.Files;
import java.util.HexFormat;
import java.util.Map;
import org.agrona.concurrent.UnsafeBuffer;

/** A real Archive for readers to replay, which records what a simulated node journals. Argument: its host. */
public final class Source {
    private Source() {}

    public static void main(String[] arguments) throws IOException {
        Harness.takeOver();
        // The harness has killed the process that left this file, which would count as live for 10 s more.
        Files.deleteIfExists(Settings.HOME.toPath().resolve(Journal.FOLDER).resolve("archive-mark.dat"));
        MediaDriver.launch(Settings.driver());
        Journal journal = new Journal(Aeron.connect(Settings.client()), arguments[0]);
        Harness.serve(Map.of("open", none -> journal.open(), "record", params -> {
            for (JsonElement hex : params.getAsJsonArray("messages")) {
                byte[] message = HexFormat.of().parseHex(hex.getAsString());
                journal.append(new UnsafeBuffer(message), message.length);
            }
            journal.awaitRecorded();
        }));
    }
}
