package typed_test

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/fixture"
	tripsv1 "github.com/parley-a2a/parley/internal/fixture/gen/trips/v1"
	"github.com/parley-a2a/parley/internal/fixture/gen/trips/v1/tripsv1parley"
	"github.com/parley-a2a/parley/parleytest"
)

// BenchmarkCall times client and server together, over a connection in memory and on
// the memory store. The untyped pair sends the same data, validates nothing, and
// builds and reads its values by hand, which is the cheapest way.
func BenchmarkCall(b *testing.B) {
	b.Run("typed", func(b *testing.B) {
		trips := tripsv1parley.NewTripServiceClient(parleytest.NewServer(b, nil, fixture.Agent()).Client())
		b.ReportAllocs()
		for b.Loop() {
			if plan, err := trips.PlanTrip(b.Context(), &tripsv1.Trip{City: "Oslo", Nights: 2}); err != nil || plan.GetSummary() == "" {
				b.Fatal(plan, err)
			}
		}
	})
	b.Run("untyped", func(b *testing.B) {
		type members = map[string]*structpb.Value
		data := func(m members) *a2a.Part {
			return &a2a.Part{Content: &a2av1.Part_Data{Data: structpb.NewStructValue(&structpb.Struct{Fields: m})}}
		}
		c := parleytest.NewServer(b, nil, parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
			in := t.Message().Parts[0].GetData().GetStructValue().GetFields()
			summary := fmt.Sprintf("%d nights in %s", int(in["nights"].GetNumberValue()), in["city"].GetStringValue())
			return t.WriteParts(data(members{"summary": structpb.NewStringValue(summary), "priceCents": structpb.NewStringValue("9007199254740993")}))
		})).Client()
		b.ReportAllocs()
		for b.Loop() {
			req := client.NewRequest(data(members{"city": structpb.NewStringValue("Oslo"), "nights": structpb.NewNumberValue(2)}))
			req.Configuration = &a2av1.SendMessageConfiguration{HistoryLength: new(int32)}
			reply, err := c.SendMessage(b.Context(), req)
			if err != nil || reply.GetTask().GetArtifacts()[0].Parts[0].GetData().GetStructValue().GetFields()["summary"] == nil {
				b.Fatal(reply, err)
			}
		}
	})
}
