package lockstride;

import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.function.Consumer;
import org.jwcarman.substrate.postgresql.atom.PostgresAtomSpi;
import org.jwcarman.substrate.postgresql.journal.PostgresJournalSpi;
import org.jwcarman.substrate.postgresql.mailbox.PostgresMailboxSpi;
import org.jwcarman.substrate.postgresql.notifier.PostgresNotifierSpi;
import org.postgresql.PGConnection;
import org.postgresql.PGNotification;
import org.postgresql.ds.PGSimpleDataSource;
import org.springframework.jdbc.core.JdbcTemplate;

final class PostgresBackend implements Backend {
    private static final String CHANNEL = "substrate_notify";
    private static final int WAIT_MILLIS = 30_000;
    /** Eight nodes then stay under the server's limit. */
    private static final int POOL_SIZE = 6;

    private boolean hasTables;

    private static PGSimpleDataSource server(String url) {
        URI server = Harness.loopback(url);
        String[] login = server.getUserInfo().split(":");
        PGSimpleDataSource source = new PGSimpleDataSource();
        source.setUrl("jdbc:postgresql://" + server.getHost() + ":" + server.getPort() + server.getPath() + "?sslmode=disable");
        source.setUser(login[0]);
        source.setPassword(login[1]);
        return source;
    }

    @Override
    public Parts connect(String node, String url) throws IOException, InterruptedException {
        HikariDataSource pool = new HikariDataSource();
        pool.setDataSource(server(url));
        pool.setMaximumPoolSize(POOL_SIZE);
        pool.setMinimumIdle(1);
        JdbcTemplate jdbc = new JdbcTemplate(pool);
        for (String table : hasTables ? List.<String>of() : List.of("atom", "journal", "mailbox")) {
            try (var script = getClass().getResourceAsStream("/db/substrate/postgresql/V1__create_" + table + ".sql")) {
                jdbc.execute(new String(script.readAllBytes(), StandardCharsets.UTF_8));
            }
        }
        hasTables = true;
        var transport = new PostgresNotifierSpi(jdbc, pool, CHANNEL, WAIT_MILLIS);
        transport.start();
        while (!transport.isListening()) {
            Thread.sleep(50);
        }
        var journals = new PostgresJournalSpi(jdbc, JOURNALS, MOST_ENTRIES);
        return new Parts(transport, new PostgresAtomSpi(jdbc, ATOMS), journals, new PostgresMailboxSpi(jdbc, MAILBOXES), false);
    }

    @Override
    public void publish(String url, byte[] bytes) throws SQLException {
        try (var connection = server(url).getConnection(); var notify = connection.prepareStatement("SELECT pg_notify(?, ?)")) {
            notify.setString(1, CHANNEL);
            notify.setString(2, new String(bytes, StandardCharsets.UTF_8));
            notify.execute();
        }
    }

    @Override
    public void overhear(String url, Consumer<byte[]> listener) throws SQLException {
        Connection connection = server(url).getConnection();
        connection.createStatement().execute("LISTEN " + CHANNEL);
        Thread.startVirtualThread(() -> {
            try {
                while (true) {
                    for (PGNotification heard : connection.unwrap(PGConnection.class).getNotifications(0)) {
                        listener.accept(heard.getParameter().getBytes(StandardCharsets.UTF_8));
                    }
                }
            } catch (SQLException fault) {
                System.err.println("the plain client stops listening: " + fault);
            }
        });
    }
}
