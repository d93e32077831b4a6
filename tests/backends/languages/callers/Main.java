// Scores lines such as "plan=basic,fee=20.5,calls=".
import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;

public final class Main {
    private static Object typed(String text) {
        if (text.matches("-?[0-9.]+")) {
            return Double.valueOf(text);
        }
        if (text.matches("true|false")) {
            return Boolean.valueOf(text);
        }
        return text.isEmpty() ? null : text;
    }

    public static void main(String[] arguments) {
        System.out.println(Model.MODEL_ID);
        for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
            Map<String, Object> record = new HashMap<>();
            for (String pair : lines.nextLine().split(",")) {
                String[] parts = pair.split("=", 2);
                record.put(parts[0], typed(parts[1]));
            }
            try {
                Model.Row row = Model.Row.fromMap(record);
                System.out.println(Model.predict(row) + " " + Model.predictProba(row)[1]);
            } catch (IllegalArgumentException error) {
                System.out.println("error: " + error.getMessage());
            }
        }
    }
}
