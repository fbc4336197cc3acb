// Package browsertest tests the admin page in headless Chromium. It is a module of
// its own, so that chromedp stays out of Sluice's dependencies.
//
//	cd handler/admin/browsertest && go test
//
// It needs Chromium or Chrome on the PATH. With -artifacts, it keeps screenshots.
package browsertest
