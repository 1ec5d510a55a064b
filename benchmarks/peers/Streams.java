// The ping path on Kafka Streams' Processor API: re-key by H3 cell, then store as {cell}#{driver}.
// As in Hexhail, positions stay in memory, and RocksDB is written only when a driver changes cell.
// Arguments: bootstrap, input topic, middle topic, state folder, then any name=value for Streams.

import com.fasterxml.jackson.annotation.JsonAlias;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.uber.h3core.H3Core;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

public class Streams {
    @JsonInclude(JsonInclude.Include.NON_NULL)
    @JsonIgnoreProperties(ignoreUnknown = true)
    public static class Ping {
        public String driverId, status;
        @JsonAlias("lat") public double latitude;
        @JsonAlias("lon") public double longitude;
        public double heading;
        public long timestamp, h3Cell;
        public String[] products;
    }

    static final ObjectReader READER = new ObjectMapper().readerFor(Ping.class);
    static final ObjectWriter WRITER = new ObjectMapper().writerFor(Ping.class);
    static final LongAdder INDEXED = new LongAdder();
    static final byte[] PRESENT = {};
    static H3Core h3;

    static class Rekey extends ContextualProcessor<byte[], byte[], Long, byte[]> {
        public void process(Record<byte[], byte[]> record) {
            try {
                Ping ping = READER.readValue(record.value());
                if (ping.driverId != null && Math.abs(ping.latitude) <= 90 && Math.abs(ping.longitude) <= 180) {
                    ping.timestamp = ping.timestamp == 0 ? record.timestamp() : ping.timestamp;
                    ping.h3Cell = h3.latLngToCell(ping.latitude, ping.longitude, 9);
                    context().forward(new Record<>(ping.h3Cell, WRITER.writeValueAsBytes(ping), record.timestamp()));
                }
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }
    }

    // Changed in place, so that a ping leaves no garbage in the old generation.
    static class Last {
        long cell, timestamp;
        double latitude, longitude, heading;
        boolean onTrip;
        String[] products;
    }

    static class Index extends ContextualProcessor<byte[], byte[], Void, Void> {
        final Map<String, Last> drivers = new HashMap<>();
        KeyValueStore<String, byte[]> store;

        public void init(ProcessorContext<Void, Void> context) {
            super.init(context);
            store = context.getStateStore("positions");
        }

        public void process(Record<byte[], byte[]> record) {
            Ping ping;
            try {
                ping = READER.readValue(record.value());
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
            Last last = drivers.computeIfAbsent(ping.driverId, driver -> new Last());
            if (ping.timestamp > last.timestamp) {
                if (last.cell != ping.h3Cell) {
                    if (last.cell != 0) {
                        // Unlike delete, this does not read the old value first.
                        store.put(last.cell + "#" + ping.driverId, null);
                    }
                    store.put(ping.h3Cell + "#" + ping.driverId, PRESENT);
                }
                last.cell = ping.h3Cell;
                last.timestamp = ping.timestamp;
                last.latitude = ping.latitude;
                last.longitude = ping.longitude;
                last.heading = ping.heading;
                last.onTrip = "ON_TRIP".equals(ping.status);
                if (!Arrays.equals(last.products, ping.products)) {
                    last.products = ping.products;
                }
            }
            INDEXED.increment();
        }
    }

    public static void main(String[] arguments) throws Exception {
        h3 = H3Core.newInstance();
        // By region, as in Hexhail, which keeps a driver on one task and batches full.
        StreamPartitioner<Long, byte[]> byRegion = (topic, cell, value, partitions) -> {
            byte[] region = Long.toString(h3.cellToParent(cell, 4)).getBytes(StandardCharsets.UTF_8);
            return Optional.of(Set.of(Utils.toPositive(Utils.murmur2(region)) % partitions));
        };
        var bytes = Serdes.ByteArray();
        var positions = Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("positions"), Serdes.String(), bytes);
        Topology topology = new Topology()
            .addSource("events", bytes.deserializer(), bytes.deserializer(), arguments[1])
            .addProcessor("rekey", Rekey::new, "events")
            .addSink("out", arguments[2], Serdes.Long().serializer(), bytes.serializer(), byRegion, "rekey")
            .addSource("locations", bytes.deserializer(), bytes.deserializer(), arguments[2])
            .addProcessor("index", Index::new, "locations")
            .addStateStore(positions.withLoggingDisabled().withCachingDisabled(), "index");

        Properties config = new Properties();
        config.put("application.id", arguments[2]);
        config.put("bootstrap.servers", arguments[0]);
        config.put("state.dir", arguments[3]);
        for (int i = 4; i < arguments.length; i++) {
            String[] pair = arguments[i].split("=", 2);
            config.put(pair[0], pair[1]);
        }
        KafkaStreams streams = new KafkaStreams(topology, config);
        streams.start();
        while (streams.state() != KafkaStreams.State.ERROR) {
            if (streams.state() == KafkaStreams.State.RUNNING) {
                System.out.println(INDEXED.sum());
            }
            Thread.sleep(100);
        }
        System.exit(1);
    }
}
