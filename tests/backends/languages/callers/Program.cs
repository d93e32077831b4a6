// Scores lines of JSON.
using System;
using System.Text.Json;

Console.WriteLine(Model.ModelId);
while (Console.ReadLine() is string line)
{
    try
    {
        Model.Row row = JsonSerializer.Deserialize<Model.Row>(line)!;
        Console.WriteLine($"{Model.Predict(row)} {Model.PredictProba(row)[1]}");
    }
    catch (JsonException error)
    {
        Console.WriteLine($"error: {error.Message}");
    }
}
