package cedar_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/parley-a2a/parley/ca2a/cedar"
)

func ExamplePolicy() {
	policy, err := cedar.Policy([]byte(`
		permit (principal == Agent::"peer", action, resource == Task::"task");
		forbid (principal, action == Action::"admin", resource);`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy("read"), policy("admin"))
	// Output: true false
}

func TestPolicyRefuses(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ source, capability string }{
		"no policies":        {``, "read"},
		"a forbid that errs": {`permit (principal, action, resource); forbid (principal, action, resource) when { context.missing };`, "read"},
		"syntax in a name":   {`permit (principal, action == Action::"read", resource);`, `read", resource); //`},
	} {
		policy, err := cedar.Policy([]byte(test.source))
		if err != nil || policy(test.capability) {
			t.Errorf("%s: permitted, or %v", name, err)
		}
	}
	if _, err := cedar.Policy([]byte(`permit (`)); err == nil {
		t.Error("a broken policy was accepted")
	}
}

func TestPolicyTakesAByteOrderMark(t *testing.T) {
	t.Parallel()
	if policy, err := cedar.Policy([]byte("\ufeffpermit (principal, action, resource);\r\n")); err != nil || !policy("read") {
		t.Errorf("refused: %v", err)
	}
}
