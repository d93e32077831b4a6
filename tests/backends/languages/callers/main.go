// Scores a stream of JSON objects.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"caller/model"
)

func main() {
	fmt.Println(model.ModelID)
	var row model.Row // reused, as callers often do
	for decoder := json.NewDecoder(os.Stdin); decoder.More(); {
		if err := decoder.Decode(&row); err != nil {
			fmt.Println("error:", err)
			continue
		}
		fmt.Println(model.Predict(row), model.PredictProba(row)[1])
	}
}
