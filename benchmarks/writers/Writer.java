import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Plays a script with Java's client. */
public class Writer {
    public static void main(String[] arguments) throws Exception {
        var topics = arguments[1].split(",");
        KafkaProducer<String, String> producer = null;
        try (var lines = Files.newBufferedReader(Path.of(arguments[2]))) {
            for (String line; (line = lines.readLine()) != null; ) {
                var step = line.split("\t", -1);
                switch (step[0]) {
                    case "open" -> producer = open(arguments[0], step[1], step[2]);
                    case "send" -> {
                        for (var topic : topics) {
                            var record = new ProducerRecord<>(topic, null, Long.valueOf(step[2]), step[1], step[3]);
                            producer.send(record, (stored, error) -> check(error));
                        }
                    }
                    case "begin" -> producer.beginTransaction();
                    case "commit" -> producer.commitTransaction();
                    case "abort" -> {
                        producer.flush();
                        producer.abortTransaction();
                    }
                    case "close" -> producer.close();
                    default -> throw new IllegalArgumentException("unknown step: " + line);
                }
            }
        }
    }

    static KafkaProducer<String, String> open(String bootstrap, String codec, String transactionalId) {
        var config = new HashMap<String, Object>(
                Map.of("bootstrap.servers", bootstrap, "compression.type", codec, "batch.size", 1 << 18));
        if (!transactionalId.isEmpty()) config.put("transactional.id", transactionalId);
        var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
        if (!transactionalId.isEmpty()) producer.initTransactions();
        return producer;
    }

    static void check(Exception error) {
        if (error == null) return;
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
