from console.shared.discovery import urlpatterns_in

urlpatterns = urlpatterns_in("console.web.pages")
